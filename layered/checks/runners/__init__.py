"""Reads each test's outcome from a check's runner, with no change to the user's command."""
