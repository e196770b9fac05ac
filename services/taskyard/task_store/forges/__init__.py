"""Forges, and what ties an issue to a ticket and a pull request on one. The connector does the calling."""
