"""Trees of layered's own, outside the project."""
