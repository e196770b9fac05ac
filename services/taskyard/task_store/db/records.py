"""One table's records within one transaction.

Each record is read once and then shared, so all rules see each other's changes. Changes are written
in batches: before the next query of the table, and at the commit.
"""

import functools
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from google.protobuf.message import DecodeError
from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam, func, select

from taskyard.core import times
from taskyard.core.errors import DataLoss
from taskyard.task_store.db.dialects import Changes
from taskyard.task_store.db.kinds import Kind, R
from taskyard.v1 import event_pb2

T = TypeVar("T")

_IDS_PER_QUERY = 1000


class _Transaction(Protocol):
    """The transaction, as its tables see it."""

    connection: Connection
    workspace_id: str

    def stamp(self) -> int: ...
    def write(self, changes: list[Changes]) -> None: ...
    def found_unreadable(self, kind: Kind[Any], record_id: str) -> None: ...
    def record_change(
        self, kind: Kind[Any], record: Any, action: event_pb2.EventAction.ValueType, message: str
    ) -> None: ...


@dataclass
class Cache(Generic[R]):
    """What has been read of one table. It outlives its transaction while nobody else writes."""

    records: dict[str, R | None] = field(default_factory=dict)  # None stands for a record that is absent.
    answers: dict[object, list[R]] = field(default_factory=dict)
    has_whole_workspace: bool = False
    summary: Any = None  # See `Records.summary`.
    saved_ids: set[str] = field(default_factory=set)


def new_id() -> str:
    """Make up an ID for a record."""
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
    """Reads and changes the records of one kind. One whose bytes cannot be read counts as absent."""

    def __init__(self, kind: Kind[R], tx: _Transaction, cache: Cache[R]) -> None:
        self.kind = kind
        self.c = kind.c
        self._tx = tx
        self._cache = cache
        self._known = cache.records
        self._unwritten: dict[str, R | None] = {}  # None stands for a deletion.
        self._unreadable: set[str] = set()

    def get(self, record_id: str) -> R | None:
        """The record with this ID, if there is one."""
        if record_id and record_id not in self._known and not self._cache.has_whole_workspace:
            self._known[record_id] = None
            self._take(_select_by(self.kind.table, ("id",), (), None), {"id": record_id})
        return self._known.get(record_id)

    def __getitem__(self, record_id: str) -> R:
        """A record that the rules guarantee to exist."""
        if (record := self.get(record_id)) is None:
            raise DataLoss(f"The {self.kind.noun} {record_id} is missing or damaged.", "DAMAGED_RECORD")
        return record

    def know_absent(self, record_id: str) -> None:
        """Spare the query for an ID that has just been made up."""
        self._known.setdefault(record_id, None)

    def load(self, record_ids: Iterable[str]) -> list[R]:
        """Those of the records that exist, read with as few queries as can be."""
        if not (wanted := list(record_ids)):
            return []
        missing = list({record_id for record_id in wanted if record_id and record_id not in self._known})
        if len(missing) > 1 and not self._cache.has_whole_workspace:
            self._known.update(dict.fromkeys(missing))
            for start in range(0, len(missing), _IDS_PER_QUERY):
                self._take(_select_ids(self.kind.table), {"ids": missing[start : start + _IDS_PER_QUERY]})
        return [record for record_id in wanted if (record := self.get(record_id)) is not None]

    def by(self, *order: str, limit: int | None = None, **values: object) -> list[R]:
        """The records whose columns have these values, ordered by the columns named (`-created` descends)."""
        question, answers = (order, limit, *values.items()), self._cache.answers
        if question not in answers:
            self.flush()
            found = self._take(_select_by(self.kind.table, tuple(values), order, limit), values)
            if self._unreadable:  # Once that record is set aside, the same question may get a longer answer.
                return found
            answers[question] = found
        return list(answers[question])

    def first(self, *order: str, **values: object) -> R | None:
        """The first record that `by` would give."""
        return next(iter(self.by(*order, limit=1, **values)), None)

    def of_workspace(self, workspace_id: str) -> list[R]:
        """All that a workspace has in a small table. In its own turn, only the first call needs a query."""
        if workspace_id != self._tx.workspace_id:
            return self.by(workspace_id=workspace_id)
        if not self._cache.has_whole_workspace:
            found = self.by(workspace_id=workspace_id)
            self._known.clear()
            self._known.update((record.id, record) for record in found)
            self._cache.has_whole_workspace = True
        for gone in [key for key, record in self._known.items() if record is None]:
            del self._known[gone]
        return [record for record in self._known.values() if record is not None]

    def where(
        self, *conditions: ColumnElement[bool], order: Iterable[Any] = (), limit: int | None = None
    ) -> list[R]:
        """The records that meet these conditions."""
        self.flush()
        return self._take(select(self.c.id, self.c.body).where(*conditions).order_by(*order).limit(limit), {})

    def select(self, statement: Executable, values: dict[str, Any]) -> list[R]:
        """The records that a statement finds, which was built beforehand and gives `id` and `body`."""
        self.flush()
        return self._take(statement, values)

    def summary(self, make: Callable[[], T]) -> tuple[T, set[str]]:
        """An object that is derived from this table, and the IDs of the records saved or deleted since.

        It is kept for as long as the records that were read, and its one user brings it up to date. After a
        change in bulk, it is made anew.
        """
        if self._cache.summary is None:
            self._cache.summary, self._cache.saved_ids = make(), set()
        saved_ids, self._cache.saved_ids = self._cache.saved_ids, set()
        return self._cache.summary, saved_ids

    def count(self, *conditions: ColumnElement[bool]) -> int:
        """How many records meet these conditions."""
        return int(self.rows(select(func.count()).select_from(self.kind.table).where(*conditions))[0][0])

    def exists(self, *conditions: ColumnElement[bool]) -> bool:
        """Whether any record meets these conditions."""
        return bool(self.rows(select(self.c.id).where(*conditions).limit(1)))

    def rows(self, statement: Executable, values: dict[str, Any] | None = None) -> list[Any]:
        """Run a query of this table that yields something other than records."""
        self.flush()
        return list(self._tx.connection.execute(statement, values))

    def is_unreadable(self, record_id: str) -> bool:
        """Whether this transaction has come upon the record, and could not read it."""
        return record_id in self._unreadable

    @property
    def met_unreadable(self) -> bool:
        """Whether this transaction has come upon any record that it could not read."""
        return bool(self._unreadable)

    def assume(self, record: R) -> R:
        """Have `get` give this record for the rest of a read, which cannot store it."""
        self._known[record.id] = record
        return record

    def add(self, record: R, message: str = "") -> R:
        """Store a new record, giving it a creation time and, unless it has one, an ID."""
        record.id = record.id or new_id()
        record.create_time.CopyFrom(times.timestamp(self._tx.stamp()))
        self._known[record.id] = self._unwritten[record.id] = record
        self._changed(record.id)
        self._tx.record_change(self.kind, record, event_pb2.EVENT_ACTION_CREATED, message)
        return record

    def save(self, record: R) -> None:
        """Keep a change that watchers need not hear of. A record that was deleted meanwhile stays so."""
        if self._known.get(record.id) is record:
            self._unwritten[record.id] = record
        self._changed(record.id)

    def updated(self, record: R, message: str = "") -> None:
        """Keep a change, and tell watchers of it."""
        self.save(record)
        self._tx.record_change(self.kind, record, event_pb2.EVENT_ACTION_UPDATED, message)

    def moved(self, record: R, message: str = "") -> None:
        """Keep a change of the record's status, and tell watchers of it."""
        self.save(record)
        self._tx.record_change(self.kind, record, event_pb2.EVENT_ACTION_MOVED, message)

    def delete(self, record: R) -> None:
        """Delete a record, and tell watchers of it."""
        self._known[record.id] = self._unwritten[record.id] = None
        self._changed(record.id)
        self._tx.record_change(self.kind, record, event_pb2.EVENT_ACTION_DELETED, "")

    def purge(self, *conditions: ColumnElement[bool]) -> int:
        """Delete in bulk, without reading the records or telling watchers. Returns how many went."""
        gone = [row.id for row in self.rows(self.kind.table.delete().where(*conditions).returning(self.c.id))]
        self._known.update(dict.fromkeys(gone))
        self._changed_in_bulk()
        return len(gone)

    def clear_columns(self, record_ids: Iterable[str], columns: Iterable[str]) -> None:
        """Hide records from the queries of these columns, until each record is next saved."""
        if (ids := list(record_ids)) and (cleared := dict.fromkeys(columns)):
            self.flush()
            self._tx.connection.execute(self.kind.table.update().where(self.c.id.in_(ids)).values(cleared))
            self._changed_in_bulk()

    def take_changes(self) -> Changes | None:
        """What has not been written yet. The caller writes it."""
        if not self._unwritten:
            return None
        states, self._unwritten = self._unwritten, {}
        rows = [self.kind.row(record) for record in states.values() if record is not None]
        return Changes(self.kind.table, rows, [key for key, record in states.items() if record is None])

    def flush(self) -> None:
        """Write this table's changes, so that a query sees them."""
        if changes := self.take_changes():
            self._tx.write([changes])

    def _changed(self, record_id: str) -> None:
        self._cache.answers.clear()
        self._cache.saved_ids.add(record_id)

    def _changed_in_bulk(self) -> None:
        self._cache.answers.clear()
        self._cache.summary = None

    def _take(self, statement: Executable, values: dict[str, Any]) -> list[R]:
        records = []
        for record_id, body in self._tx.connection.execute(statement, values).all():
            if (record := self._known.get(record_id) or self._parse(record_id, body)) is not None:
                self._known[record_id] = record
                records.append(record)
        return records

    def _parse(self, record_id: str, body: bytes) -> R | None:
        try:
            if (record := self.kind.message.FromString(body)).id == record_id:
                return record
        except DecodeError:
            pass
        if record_id not in self._unreadable:
            self._unreadable.add(record_id)
            self._tx.found_unreadable(self.kind, record_id)
        return None
