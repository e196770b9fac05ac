"""Reading the events that transactions have written."""
