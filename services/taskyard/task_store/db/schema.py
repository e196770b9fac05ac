"""How tables are shaped. Each layer declares its own in its `tables.py`.

A record is stored whole, as its protobuf message, in `body`. The other columns repeat what queries need.
Moments are microseconds since 1970, on the database's clock. A column that is null for most rows has a
partial index, so queues stay quick however long the history grows.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Sequence, Table, Text

metadata = MetaData()

# Keys are compared byte by byte on both databases, so that a range of keys is a prefix search.
Key = Text().with_variant(Text(collation="C"), "postgresql")
_Serial = BigInteger().with_variant(Integer(), "sqlite")


def record_table(name: str, /, **columns: Any) -> Table:
    """Declare a table of records, with these columns beside those that all records have."""
    return _table(name, Column("id", Key, primary_key=True), columns)


def named_table(name: str, /, **columns: Any) -> Table:
    """Declare a table of records whose names are unique in their workspace."""
    table = record_table(name, name=Key, **columns)
    index(table, "workspace_id", "name", unique=True)
    return table


def journal_table(name: str, /, **columns: Any) -> Table:
    """Declare a table of rows that never change, each with a rising `position`."""
    return _table(name, Column("position", _Serial, primary_key=True), columns, sqlite_autoincrement=True)


def _table(name: str, key: Column[Any], columns: dict[str, Any], **options: Any) -> Table:
    return Table(
        name,
        metadata,
        key,
        Column("workspace_id", Key, nullable=False),
        Column("created", BigInteger, nullable=False),
        *(Column(column, kind) for column, kind in columns.items()),
        Column("body", LargeBinary, nullable=False),
        **options,
    )


def index(table: Table, *columns: str, unique: bool = False, only_with: str = "") -> None:
    """Declare an index. It leaves out the rows whose first column, or the column `only_with`, is null."""
    needed = table.c[only_with or columns[0]]
    present = needed.is_not(None) if needed.nullable else None
    name = "_".join([table.name, "by", *columns]).replace("_id", "")
    indexed = (table.c[column] for column in columns)
    Index(name, *indexed, unique=unique, sqlite_where=present, postgresql_where=present)


# Each writer raises its workspace's number, and so learns whether another has written since its last turn.
workspace_turns = Table(
    "workspace_turns",
    metadata,
    Column("workspace_id", Key, primary_key=True),
    Column("number", BigInteger, nullable=False),
)

# On PostgreSQL, a task-store of release 0.1.0 counts its turns here while it is being replaced.
Sequence("turns", metadata=metadata)
