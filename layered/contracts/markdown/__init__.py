"""Markdown structure, with no knowledge of the three documents."""
