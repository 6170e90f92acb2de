"""Shows whether the change, and not a weakened test, made a check pass."""
