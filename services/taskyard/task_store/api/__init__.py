"""How calls reach the rules: callers, handlers, receipts and the checks on input that all share."""
