"""One way to call a coding agent, and an adapter for each kind."""
