"""Feeds damaged input to Taskyard's own parsers. `docs/testing.md` gives the method."""
