"""Snapshots, and what a task changed between them."""
