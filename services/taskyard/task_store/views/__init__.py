"""The calls that only read, and that need several layers for their answer."""
