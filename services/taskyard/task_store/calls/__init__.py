"""What the handlers of every layer share: the caller, the table of handlers, lookups and checks on input."""
