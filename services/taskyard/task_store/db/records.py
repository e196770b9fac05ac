"""One table's records within one transaction.

Each record is read once and then shared, so all rules see each other's changes. Changes are written
in batches: before the next query of the table, and at the commit.
"""

import functools
import uuid
from collections.abc import Iterable
from typing import Any, Generic, Protocol

from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam, func, select

from taskyard.core import times
from taskyard.task_store.db.dialects import Changes
from taskyard.task_store.db.kinds import Kind, R
from taskyard.v1 import event_pb2


class Owner(Protocol):
    """The transaction, as its tables see it."""

    connection: Connection

    def stamp(self) -> int: ...
    def write(self, changes: list[Changes]) -> None: ...
    def announce_change(
        self, kind: Kind[Any], record: Any, action: event_pb2.EventAction.ValueType, message: str
    ) -> None: ...


_IDS_PER_QUERY = 1000


def new_id() -> str:
    return uuid.uuid4().hex


@functools.cache
def _select_by(
    table: Table, columns: tuple[str, ...], order: tuple[str, ...], limit: int | None
) -> Executable:
    # Building a statement costs more than running it, so the simple ones are built once.
    matches = (table.c[column] == bindparam(column) for column in columns)
    ordering = (table.c[name[1:]].desc() if name.startswith("-") else table.c[name] for name in order)
    return select(table.c.id, table.c.body).where(*matches).order_by(*ordering).limit(limit)


@functools.cache
def _select_ids(table: Table) -> Executable:
    return select(table.c.id, table.c.body).where(table.c.id.in_(bindparam("ids", expanding=True)))


class Records(Generic[R]):
    def __init__(self, kind: Kind[R], owner: Owner) -> None:
        self.kind = kind
        self.c = kind.table.c
        self._owner = owner
        self._connection = owner.connection
        self._known: dict[str, R | None] = {}
        self._knows_all = False
        self._answers: dict[object, list[R]] = {}
        self._unwritten: dict[str, R | None] = {}  # None for a deletion

    def get(self, record_id: str) -> R | None:
        if record_id and record_id not in self._known and not self._knows_all:
            self._known[record_id] = None
            self._take(_select_by(self.kind.table, ("id",), (), None), {"id": record_id})
        return self._known.get(record_id)

    def __getitem__(self, record_id: str) -> R:
        """A record that the rules guarantee to exist."""
        if (record := self.get(record_id)) is None:
            raise KeyError(f"{self.kind.table.name} has no {record_id!r}")
        return record

    def know_absent(self, record_id: str) -> None:
        """Spare the query for an ID that has just been made up."""
        self._known.setdefault(record_id, None)

    def load(self, record_ids: Iterable[str]) -> list[R]:
        """Those of the records that exist, read with as few queries as can be."""
        wanted = list(record_ids)
        missing = list({record_id for record_id in wanted if record_id and record_id not in self._known})
        if len(missing) > 1 and not self._knows_all:
            self._known.update(dict.fromkeys(missing))
            for start in range(0, len(missing), _IDS_PER_QUERY):
                ids = missing[start : start + _IDS_PER_QUERY]
                self._take(_select_ids(self.kind.table), {"ids": ids})
        return [record for record_id in wanted if (record := self.get(record_id)) is not None]

    def by(self, *order: str, limit: int | None = None, **values: object) -> list[R]:
        """The records whose columns have these values, ordered by the columns named (`-created` descends)."""
        question = (order, limit, *values.items())
        if question not in self._answers:
            self.flush()
            self._answers[question] = self._take(
                _select_by(self.kind.table, tuple(values), order, limit), values
            )
        return list(self._answers[question])

    def all(self) -> list[R]:
        """Every record of a small table. After the first time, this needs no query however it changes."""
        if not self._knows_all:
            self.by()
            self._knows_all = True
        self._known = {record_id: record for record_id, record in self._known.items() if record is not None}
        return [record for record in self._known.values() if record is not None]

    def first(self, *order: str, **values: object) -> R | None:
        return next(iter(self.by(*order, limit=1, **values)), None)

    def where(
        self, *conditions: ColumnElement[bool], order: Iterable[Any] = (), limit: int | None = None
    ) -> list[R]:
        self.flush()
        return self._take(select(self.c.id, self.c.body).where(*conditions).order_by(*order).limit(limit), {})

    def count(self, *conditions: ColumnElement[bool]) -> int:
        counting = select(func.count()).select_from(self.kind.table).where(*conditions)
        return int(self.rows(counting)[0][0])

    def exists(self, *conditions: ColumnElement[bool]) -> bool:
        return bool(self.rows(select(self.c.id).where(*conditions).limit(1)))

    def rows(self, statement: Executable, values: dict[str, Any] | None = None) -> list[Any]:
        """Run a query of this table that yields something other than records."""
        self.flush()
        return list(self._connection.execute(statement, values))

    def add(self, record: R, message: str = "") -> R:
        record.id = record.id or new_id()
        record.create_time.CopyFrom(times.timestamp(self._owner.stamp()))
        self._known[record.id] = self._unwritten[record.id] = record
        self._answers.clear()
        self._owner.announce_change(self.kind, record, event_pb2.EVENT_ACTION_CREATED, message)
        return record

    def save(self, record: R) -> None:
        """Keep a change that watchers need not hear of."""
        if self._known.get(record.id) is record:  # and not deleted meanwhile
            self._unwritten[record.id] = record
        self._answers.clear()

    def updated(self, record: R, message: str = "") -> None:
        self.save(record)
        self._owner.announce_change(self.kind, record, event_pb2.EVENT_ACTION_UPDATED, message)

    def moved(self, record: R, message: str = "") -> None:
        self.save(record)
        self._owner.announce_change(self.kind, record, event_pb2.EVENT_ACTION_MOVED, message)

    def delete(self, record: R) -> None:
        self._known[record.id] = self._unwritten[record.id] = None
        self._answers.clear()
        self._owner.announce_change(self.kind, record, event_pb2.EVENT_ACTION_DELETED, "")

    def purge(self, *conditions: ColumnElement[bool]) -> int:
        """Delete in bulk, unread and unannounced."""
        self.flush()
        deleting = self.kind.table.delete().where(*conditions).returning(self.c.id)
        gone = self._connection.scalars(deleting).all()
        self._known.update(dict.fromkeys(gone))
        self._answers.clear()
        return len(gone)

    def take_changes(self) -> Changes | None:
        """What has not been written yet. The caller writes it."""
        if not self._unwritten:
            return None
        states, self._unwritten = self._unwritten, {}
        rows = [self.kind.row(record) for record in states.values() if record is not None]
        return Changes(self.kind.table, rows, [key for key, record in states.items() if record is None])

    def flush(self) -> None:
        if changes := self.take_changes():
            self._owner.write([changes])

    def _take(self, statement: Executable, values: dict[str, Any]) -> list[R]:
        records = []
        for record_id, body in self._connection.execute(statement, values):
            if (record := self._known.get(record_id)) is None:
                record = self._known[record_id] = self.kind.message.FromString(body)
            records.append(record)
        return records
