"""Deletes many or large rows a few at a time and without a turn, so that no dispatch waits for it."""

import time
from typing import Any

from sqlalchemy import Column, Select, Table, Text, literal, select, tuple_

from taskyard.task_store.db.database import Database
from taskyard.task_store.db.schema import Key, metadata
from taskyard.task_store.db.transaction import Tx

CLEAN_UP = "clean-up"

# Each row stands for all the rows of a table that have one value in one column.
trash = Table(
    "trash",
    metadata,
    Column("table_name", Key, nullable=False),
    Column("column_name", Key, nullable=False),
    Column("value", Key, nullable=False),
)

_ROWS_PER_COMMIT = 1000
_ENTRIES_PER_SWEEP = 100
_SECONDS_PER_SWEEP = 1  # A sweep is part of a tick, and a scheduler takes a slow tick for an outage.


def put(tx: Tx, column: Column[Any], values: str | Select[Any]) -> None:
    """Have the rows deleted soon whose column has this value, or one of those that a query gives."""
    query = select(literal(values, Text)) if isinstance(values, str) else values
    query = query.add_columns(literal(column.table.name, Text), literal(column.name, Text))
    tx.connection.execute(trash.insert().from_select(["value", "table_name", "column_name"], query))


async def empty_some(database: Database) -> bool:
    """Delete some of what is in the trash, and say whether more is left."""
    oldest = select(trash).limit(_ENTRIES_PER_SWEEP)
    entries = await database.read(lambda tx: tx.connection.execute(oldest).all())
    until, is_unfinished = time.monotonic() + _SECONDS_PER_SWEEP, len(entries) == _ENTRIES_PER_SWEEP
    for entry in entries:
        is_unfinished |= await _delete_some(database, *entry)
        if time.monotonic() >= until:
            return True
    return is_unfinished


async def _delete_some(database: Database, table_name: str, column_name: str, value: str) -> bool:
    table = metadata.tables[table_name]
    limit: int = table.info.get("rows_per_deletion", _ROWS_PER_COMMIT)
    # Finding the rows may take a scan. That is done in a read, since SQLite has one lock for all writes.
    finding = select(*table.primary_key).where(table.c[column_name] == value).limit(limit)
    keys = await database.read(lambda tx: [tuple(row) for row in tx.connection.execute(finding)])

    def delete(tx: Tx) -> None:
        tx.lock(CLEAN_UP)
        if keys:
            found = tuple_(*table.primary_key).in_(keys)
            first = next(iter(table.primary_key)).in_(
                {key[0] for key in keys}
            )  # This lets SQLite use its index.
            tx.connection.execute(table.delete().where(first, found))
        if len(keys) < limit:
            entry = (trash.c.table_name == table_name, trash.c.column_name == column_name)
            tx.connection.execute(trash.delete().where(*entry, trash.c.value == value))

    await database.write_without_turn(CLEAN_UP, delete)
    return len(keys) == limit
