"""The public API, generated from `protos/`."""
