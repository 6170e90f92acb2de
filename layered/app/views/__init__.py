"""What the front doors show."""
