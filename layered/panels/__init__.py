"""Several agents on one question: collabs and discussions."""
