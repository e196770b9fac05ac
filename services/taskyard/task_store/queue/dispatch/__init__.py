"""Giving queued tasks to runtimes, and saying why a task waits."""
