"""Reaches a guardian who is not at the terminal."""
