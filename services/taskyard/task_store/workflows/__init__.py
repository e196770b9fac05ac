"""Workflows, and the steps of the issues that they drive."""
