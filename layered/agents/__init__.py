"""One way to call a coding agent, an adapter for each kind, and process supervision."""
