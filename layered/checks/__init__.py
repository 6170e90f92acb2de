"""Acceptance commands, review and the verdict."""
