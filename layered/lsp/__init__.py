"""A language server for the three documents."""
