"""Git operations."""
