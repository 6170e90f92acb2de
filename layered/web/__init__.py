"""The task API, its events and the guardian's page."""
