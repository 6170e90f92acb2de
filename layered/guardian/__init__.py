"""What the front doors share: submitting, deciding and viewing."""
