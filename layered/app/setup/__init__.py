"""Makes a workspace, and says whether it is fit for a run."""
