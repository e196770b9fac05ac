"""Forges: one small interface, a file for each forge, and the loop that keeps them in step with Taskyard."""
