"""Transactions, turns and stored records, on SQLite and on PostgreSQL. It knows no feature's tables."""
