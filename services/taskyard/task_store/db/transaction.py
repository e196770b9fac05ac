"""One transaction: its records, its clock, and the news that its commit will spread."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import structlog
from sqlalchemy import Connection, Table, select

from taskyard.core import times
from taskyard.internal.v1.records_pb2 import SetAside
from taskyard.task_store.db.dialects import Changes, Dialect
from taskyard.task_store.db.kinds import Kind, R, Row
from taskyard.task_store.db.news import EVERY_WORKSPACE, News, events_topic
from taskyard.task_store.db.records import Cache, Records
from taskyard.task_store.db.set_aside import RecordSetAside
from taskyard.task_store.db.tables import SET_ASIDE, events
from taskyard.task_store.db.wiring import Wiring
from taskyard.v1 import event_pb2
from taskyard.v1.common_pb2 import AUTHOR_KIND_SYSTEM, Author

log = structlog.get_logger()

T = TypeVar("T")
Caches = dict[Kind[Any], Cache[Any]]

# Schedulers tick at least this often, so they need no signal for what is due later.
_SIGNALLED_WITHIN = times.MINUTE

SYSTEM = Author(kind=AUTHOR_KIND_SYSTEM, name="Taskyard")


class Tx:
    """A read, a write in a workspace's turn, or a write without a turn. Only a turn may change records."""

    def __init__(
        self,
        dialect: Dialect,
        wiring: Wiring,
        connection: Connection,
        now: int,
        workspace_id: str = "",
        caches: Caches | None = None,
    ) -> None:
        self.connection = connection
        self.now = now
        self.workspace_id = workspace_id  # The workspace whose turn this is; empty without a turn.
        self.news = News()
        self.actor = SYSTEM  # Whose call is being handled. Between calls, Taskyard acts.
        self.changed_records: list[Any] = []  # What that call has changed so far.
        self._dialect = dialect
        self._wiring = wiring
        self._last_stamp = now
        self._caches = {} if caches is None else caches
        self._records: dict[Kind[Any], Records[Any]] = {}
        self._journals: dict[Table, list[Row]] = {}
        self._gathered: dict[Callable[[Tx, list[Any]], None], list[Any]] = {}

    def __getitem__(self, kind: Kind[R]) -> Records[R]:
        """The records of one kind."""
        if (records := self._records.get(kind)) is None:
            records = self._records[kind] = Records(kind, self, self._caches.setdefault(kind, Cache()))
        return records

    @contextlib.contextmanager
    def acting_as(self, actor: Author) -> Iterator[None]:
        """Attribute the block's changes to this actor. Several actors' calls may share one transaction."""
        self.actor, self.changed_records = actor, []
        try:
            yield
        finally:
            self.actor = SYSTEM

    def stamp(self) -> int:
        """The present moment, later at each call, so that moments order what shares a commit."""
        self._last_stamp += 1
        return self._last_stamp

    def announce(self, fact: object) -> None:
        """Have the layers above react to a fact, now and in this transaction."""
        for listener in self._wiring.listeners.get(type(fact), ()):
            listener(self, fact)

    def extensions(self, base: Callable[..., T]) -> list[T]:
        """The objects of this class that the layers above have provided."""
        # `base` is typed as a callable, because mypy lets no abstract class be passed as a `type`.
        return self._wiring.extensions_of(cast(type, base))

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Have something done on the event loop, if and when this transaction has committed."""
        self.news.effects.append(effect)

    def note_after_commit(self, note: Callable[[], object]) -> None:
        """Like `after_commit`, for log lines and metrics, which the commit's messages should not wait for."""
        self.news.notes.append(note)

    def write_together(self, write: Callable[["Tx", list[T]], None], item: T) -> None:
        """Have `write` called once with all such items, at the next flush or at the commit."""
        self._gathered.setdefault(write, []).append(item)

    def write_gathered(self) -> None:
        """Write now what `write_together` has gathered."""
        gathered, self._gathered = self._gathered, {}
        for write, items in gathered.items():
            write(self, items)

    def wake_dispatch(self) -> None:
        """Say that a queued task of this workspace may now be able to start, or an attempt must stop."""
        self.news.work_in, self.news.offered = self.workspace_id, False

    def wake_clock(self, due: int) -> None:
        """Have the schedulers tick at this moment."""
        if (wait := max(due - self.now, 0)) < _SIGNALLED_WITHIN:
            self.news.due_in = wait if self.news.due_in is None else min(wait, self.news.due_in)

    def lock(self, name: str) -> None:
        """Keep other replicas from taking the same lock until this transaction ends."""
        self._dialect.lock_names(self.connection, [name])

    def append(self, journal: Table, row: Row) -> None:
        """Add a row to a journal when the transaction commits."""
        self._journals.setdefault(journal, []).append({**row, "created": self.stamp()})

    def appended(self, journal: Table) -> list[Row]:
        """The rows that `append` has been given for a journal, which no query sees yet."""
        return self._journals.get(journal, [])

    def record_event(self, workspace_id: str, event: event_pb2.Event) -> None:
        """Add an event to a workspace's journal, and wake those who watch it."""
        self._check_turn(workspace_id)
        event.actor.CopyFrom(self.actor)
        row = {"kind": event.kind, "record_id": event.record_id, "body": event.SerializeToString()}
        subjects = {"issue_id": event.issue_id or None, "chat_id": event.chat_id or None}
        self.append(events, {"workspace_id": workspace_id, **row, **subjects})
        self.news.topics.add(events_topic(workspace_id))

    def record_change(
        self, kind: Kind[Any], record: Any, action: event_pb2.EventAction.ValueType, message: str
    ) -> None:
        """Add the event for a change to a record, if its kind has events."""
        if kind.watched:
            self.news.topics.add(record.id)
        if kind.event_kind or kind.watched:
            self.changed_records.append(record)
        if kind.event_kind:
            # A workspace has no `workspace_id`, and its events go to its own journal.
            self.record_event(getattr(record, "workspace_id", record.id), kind.event(record, action, message))

    def found_unreadable(self, kind: Kind[Any], record_id: str) -> None:
        """Set aside a record whose stored bytes are not its message. Without a turn, only log it."""
        if self.workspace_id:
            self.set_aside(kind, record_id, "Its stored bytes cannot be read.", free_name=True)
        else:
            log.warning("a stored record cannot be read", kind=kind.noun, id=record_id)

    def set_aside(self, kind: Kind[Any], record_id: str, cause: str, *, free_name: bool = False) -> None:
        """Take a record out of the background loops until it is next saved, keeping a copy and the cause."""
        rows = self[kind].rows(select(kind.c.workspace_id, kind.c.body).where(kind.c.id == record_id))
        if not rows or self.workspace_id not in (rows[0].workspace_id, EVERY_WORKSPACE):
            return
        name = ["name"] if free_name and "name" in kind.c else []
        self[kind].clear_columns([record_id], [*kind.loop_columns, *name])
        note = SetAside(id=f"{kind.table.name}/{record_id}", workspace_id=rows[0].workspace_id, cause=cause)
        note.body = bytes(rows[0].body)
        if not (earlier := self[SET_ASIDE].get(note.id)) or earlier.cause != cause:
            self[SET_ASIDE].add(note)
            self.after_commit(lambda: log.error("a record was set aside", id=note.id, cause=cause))
            self.announce(RecordSetAside(note.workspace_id, kind.noun, record_id, cause))

    def write(self, changes: list[Changes]) -> None:
        """Write changes to records at once."""
        self._check_changes(changes)
        self._dialect.write(self.connection, changes, None)

    def flush(self) -> None:
        """Write the changes to all records, so that a query over several tables sees them."""
        self.write_gathered()
        if changes := self._take_changes():
            self.write(changes)

    def commit(self) -> None:
        """Write all that is left, with the news for other replicas, and commit."""
        self.write_gathered()
        changes = self._take_changes()
        self._check_changes(changes)
        changes += [Changes(journal, rows) for journal, rows in self._journals.items()]
        if changes or self.news:
            self._dialect.write(self.connection, changes, self.news)
        self.connection.commit()
        # Records point back at their transaction. Left to the garbage collector, they would pause the store.
        self._records.clear()

    def _take_changes(self) -> list[Changes]:
        return [changes for records in self._records.values() if (changes := records.take_changes())]

    def _check_changes(self, changes: list[Changes]) -> None:
        for workspace_id in {row["workspace_id"] for table in changes for row in table.rows}:
            self._check_turn(workspace_id)

    def _check_turn(self, workspace_id: str) -> None:
        # The row of a workspace itself names none, and may be changed in that workspace's turn.
        if not self.workspace_id or self.workspace_id not in (
            workspace_id or self.workspace_id,
            EVERY_WORKSPACE,
        ):
            raise RuntimeError(f"The workspace {workspace_id!r} was changed outside its turn.")
