"""Starts a run, and says how it came out."""
