"""One transaction: its records, its clock, and the news that its commit will spread."""

from typing import Any

from sqlalchemy import Connection, Table

from taskyard.core import times
from taskyard.core.text import headline
from taskyard.internal.v1.store_pb2 import Timings
from taskyard.task_store.db import kinds, schema
from taskyard.task_store.db.dialects import Changes, Dialect
from taskyard.task_store.db.kinds import Kind, R, Row
from taskyard.task_store.db.news import News, events_topic, task_topic
from taskyard.task_store.db.records import Records
from taskyard.v1 import event_pb2

# Schedulers tick at least this often, so they need no signal for what is due later.
_SIGNALLED_WITHIN = times.MINUTE


class Tx:
    """The writer keeps one from commit to commit, with all that it has read, until another replica writes."""

    def __init__(self, dialect: Dialect, connection: Connection, now: int) -> None:
        self._dialect = dialect
        self.connection = connection
        self.opened = now
        self.begin(now)
        self._journals: dict[Table, list[Row]] = {}
        self.tables: list[Records[Any]] = []

        self.workspaces = self._open(kinds.WORKSPACES)
        self.credentials = self._open(kinds.CREDENTIALS)
        self.receipts = self._open(kinds.RECEIPTS)
        self.agents = self._open(kinds.AGENTS)
        self.repositories = self._open(kinds.REPOSITORIES)
        self.runtimes = self._open(kinds.RUNTIMES)
        self.links = self._open(kinds.LINKS)
        self.tasks = self._open(kinds.TASKS)
        self.lines = self._open(kinds.LINES)
        self.claims = self._open(kinds.CLAIMS)
        self.uploads = self._open(kinds.UPLOADS)
        self.spending = self._open(kinds.SPENDING)
        self.issues = self._open(kinds.ISSUES)
        self.comments = self._open(kinds.COMMENTS)
        self.chats = self._open(kinds.CHATS)
        self.inbox = self._open(kinds.INBOX)
        self.autopilots = self._open(kinds.AUTOPILOTS)
        self.runs = self._open(kinds.RUNS)
        self.webhooks = self._open(kinds.WEBHOOKS)
        self.workflows = self._open(kinds.WORKFLOWS)
        self.steps = self._open(kinds.STEPS)

    def begin(self, now: int) -> None:
        self.now = self._last_stamp = now
        self.timings = Timings()  # set by what is done for a scheduler
        self.news = News()

    def stamp(self) -> int:
        """The present moment, later at each call, so that moments order what shares a commit."""
        self._last_stamp += 1
        return self._last_stamp

    def wake_dispatch(self) -> None:
        self.news.work, self.news.offered = True, False

    def wake_clock(self, due: int) -> None:
        if (wait := max(due - self.now, 0)) < _SIGNALLED_WITHIN:
            self.news.due_in = wait if self.news.due_in is None else min(wait, self.news.due_in)

    def write(self, changes: list[Changes], news: News | None = None) -> None:
        if changes or news:
            self._dialect.write(self.connection, changes, news)

    def flush(self, news: News | None = None) -> None:
        journals, self._journals = self._journals, {}
        changes = [changed for table in self.tables if (changed := table.take_changes())]
        self.write([*changes, *(Changes(journal, rows) for journal, rows in journals.items())], news)

    def journal(self, table: Table, row: Row) -> None:
        self._journals.setdefault(table, []).append({**row, "created": self.stamp()})

    def announce(self, workspace_id: str, event: event_pb2.Event) -> None:
        self.journal(
            schema.events,
            {
                "workspace_id": workspace_id,
                "kind": event.kind,
                "record_id": event.record_id,
                "issue_id": event.issue_id or None,
                "chat_id": event.chat_id or None,
                "body": event.SerializeToString(),
            },
        )
        self.news.topics.add(events_topic(workspace_id))

    def _open(self, kind: Kind[R]) -> Records[R]:
        records = Records(kind, self)
        self.tables.append(records)
        return records

    def announce_change(
        self, kind: Kind[Any], record: Any, action: event_pb2.EventAction.ValueType, message: str
    ) -> None:
        if not kind.event_kind:
            return
        status = record.DESCRIPTOR.fields_by_name.get("status")
        event = event_pb2.Event(
            kind=kind.event_kind,
            action=action,
            record_id=record.id,
            issue_id=record.id if kind is kinds.ISSUES else getattr(record, "issue_id", ""),
            chat_id=record.id if kind is kinds.CHATS else getattr(record, "chat_id", ""),
            status=status.enum_type.values_by_number[record.status].name if status else "",
            message=headline(message, 500),
        )
        if kind is kinds.TASKS:
            event.attempt = len(record.attempts)
            self.news.topics.add(task_topic(record.id))
        self.announce(record.id if kind is kinds.WORKSPACES else record.workspace_id, event)
