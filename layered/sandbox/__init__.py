"""Runs a program in bubblewrap: free in its own tree, and harmless outside."""
