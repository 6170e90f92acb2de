"""Reads a change as a maintainer would, with no model."""
