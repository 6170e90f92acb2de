"""Judges work that was done anywhere, with the findings and the exam of a task."""
