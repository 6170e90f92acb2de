"""A world for each tree: databases, ports and a name of its own."""
