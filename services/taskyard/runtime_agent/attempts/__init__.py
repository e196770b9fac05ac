"""Holding attempts, and running each from its assignment to its last report."""
