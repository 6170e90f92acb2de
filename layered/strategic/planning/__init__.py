"""Turns a goal into tasks, and decides when the goal is met."""
