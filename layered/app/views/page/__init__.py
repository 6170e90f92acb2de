"""What the guardian's page shows. Nothing here writes or runs anything."""
