"""The tree that a task works in: the project itself, or a worktree."""
