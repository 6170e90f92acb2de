"""What only the guardian does: decide, review, undo, restore and set limits."""
