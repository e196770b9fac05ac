"""The task-store: the database, and the rules applied to it atomically."""
