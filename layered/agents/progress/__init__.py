"""Tracks and reports how far the agents of a task are."""
