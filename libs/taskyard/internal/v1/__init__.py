"""The internal API and stored records, generated from `protos/`."""
