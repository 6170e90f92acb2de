"""What both the strategist and the executor do to a lane."""
