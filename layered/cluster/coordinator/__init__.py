"""The strategist's end of a cluster."""
