"""Lanes on other machines, through Temporal. It needs the extra `cluster`."""
