"""Queues tasks, from a front door, a plan or a chat."""
