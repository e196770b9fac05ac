"""Checks the promises under seeded faults: `make chaos ARGS=--help`, and `docs/testing.md`."""
