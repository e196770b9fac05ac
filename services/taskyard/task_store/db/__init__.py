"""The database: its schema, its transactions, and what differs between SQLite and PostgreSQL."""
