"""The rules: pure functions and tables, with no I/O and no clock."""
