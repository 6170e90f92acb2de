"""layered.toml: its keys, and how it is read."""
