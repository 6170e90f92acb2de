"""Collabs and discussions outside any task."""
