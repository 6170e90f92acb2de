"""The worker's end of a cluster."""
