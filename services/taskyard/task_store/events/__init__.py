"""Reading the events that transactions have written: lists, watches and subscriptions."""
