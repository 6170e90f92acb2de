"""Reads plans: a small reader for each format, and one model for all."""
