"""What is known of test runners, and each test's outcome with no change to the user's command."""
