"""Runs a program in a sandbox: free in its own tree, and harmless outside."""
