"""Makes commits, moves branches and takes changes out again."""
