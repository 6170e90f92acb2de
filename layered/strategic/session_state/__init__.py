"""Keeps session-state.md together with the guardian."""
