"""Finds the document in a reply, in front of every reader. Lines keep their numbers."""
