"""The task-store: the database, and the rules applied to it atomically.

Its packages are layers, and each imports only those below it. `docs/store.md` explains them.
"""
