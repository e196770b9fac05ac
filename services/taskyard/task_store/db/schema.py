"""The tables.

A record is stored whole, as its protobuf message, in `body`. The other columns repeat what queries
need; `kinds.py` derives them. Moments are microseconds since 1970, on the database's clock. A column
that is null for most rows has a partial index, so queues stay quick however long the history grows.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Sequence, Table, Text

metadata = MetaData()

turns = Sequence("turns", metadata=metadata)  # counts the writers' turns, on PostgreSQL alone

# Compared byte by byte on both databases, so that a range of keys is a prefix search.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Serial = BigInteger().with_variant(Integer(), "sqlite")


def _records(name: str, /, **columns: Any) -> Table:
    return Table(
        name,
        metadata,
        Column("id", Key, primary_key=True),
        Column("workspace_id", Key, nullable=False),
        Column("created", BigInteger, nullable=False),
        *(Column(column, kind) for column, kind in columns.items()),
        Column("body", LargeBinary, nullable=False),
    )


def _index(table: Table, first: str, *rest: str, unique: bool = False) -> None:
    present = table.c[first].is_not(None) if table.c[first].nullable else None
    name = "_".join([table.name, "by", first, *rest]).replace("_id", "")
    columns = (table.c[column] for column in (first, *rest))
    Index(name, *columns, unique=unique, sqlite_where=present, postgresql_where=present)


def _named(name: str, /, **columns: Any) -> Table:
    table = _records(name, name=Key, **columns)
    _index(table, "workspace_id", "name", unique=True)
    return table


def _journal(name: str, /, **columns: Any) -> Table:
    """Rows that never change. Writers take turns, so `position` rises in the order of commits."""
    return Table(
        name,
        metadata,
        Column("position", Serial, primary_key=True),
        Column("workspace_id", Key, nullable=False),
        Column("created", BigInteger, nullable=False),
        *(Column(column, kind) for column, kind in columns.items()),
        Column("body", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )


workspaces = _named("workspaces")
agents = _named("agents")
repositories = _named("repositories", url=Key)
chats = _named("chats")
workflows = _named("workflows")

autopilots = _named("autopilots", due=BigInteger)
_index(autopilots, "due")

runs = _records("autopilot_runs", autopilot_id=Key, active_for=Key, delivery_id=Key, issue_id=Key)
_index(runs, "issue_id")
_index(runs, "autopilot_id", "created")
_index(runs, "active_for")
_index(runs, "delivery_id", "autopilot_id")

webhooks = _records("webhooks", autopilot_id=Key)
credentials = _records("credentials", token_id=Key, name=Key)

receipts = _records("receipts")
_index(receipts, "created")

runtimes = _records("runtimes", name=Key, online_in=Key, due=BigInteger)
_index(runtimes, "online_in")
_index(runtimes, "due")

links = _records("links", heard=BigInteger, left_at=BigInteger, online_in=Key)

tasks = _records(
    "tasks",
    agent=Key,
    status=Integer,
    source=Integer,
    issue_id=Key,
    chat_id=Key,
    step_id=Key,
    chain_id=Key,
    lane=Key,
    route=Key,
    rank=Integer,
    search=Text,
)
_index(tasks, "workspace_id", "created")
_index(tasks, "workspace_id", "status", "created")
_index(tasks, "workspace_id", "agent", "created")
_index(tasks, "route", "rank", "created")
_index(tasks, "issue_id", "status")
_index(tasks, "chat_id", "created")
_index(tasks, "lane", "created")
_index(tasks, "chain_id")

lines = _records("lines", awaited_in=Key, tied_to=Key)
_index(lines, "tied_to")
_index(lines, "awaited_in")

claims = _records("claims", runtime_id=Key, task_id=Key, due=BigInteger)
_index(claims, "runtime_id")

issues = _records(
    "issues",
    number=BigInteger,
    status=Integer,
    assignee=Key,
    workflow=Key,
    author_kind=Integer,
    due=BigInteger,
    search=Text,
)
_index(issues, "workspace_id", "number", unique=True)
_index(issues, "workspace_id", "created")
_index(issues, "workspace_id", "status", "created")
_index(issues, "due")

steps = _records("steps", issue_id=Key, position=Integer, status=Integer, ready_in=Key, due=BigInteger)
_index(steps, "issue_id", "status")
_index(steps, "ready_in", "position")
_index(steps, "due")

comments = _records("comments", thread_id=Key, agent=Key, asked_by=Key, open_in=Key)
_index(comments, "thread_id", "created")
_index(comments, "asked_by")
_index(comments, "open_in")

inbox = _records("inbox", kind=Integer, subject_id=Key, issue_id=Key, unread_in=Key)
_index(inbox, "workspace_id", "created")
_index(inbox, "unread_in", "created")
_index(inbox, "subject_id")
_index(inbox, "issue_id")

spending = _records("spending", day=Key, agent=Key, issue_number=BigInteger)
_index(spending, "workspace_id", "day", "agent")

uploads = _records("uploads", checkpoint_id=Key, task_id=Key, line_id=Key, attempt_time=BigInteger)
_index(uploads, "checkpoint_id")
_index(uploads, "task_id")
_index(uploads, "line_id", "attempt_time", "created")
_index(uploads, "created")

chunks = Table(
    "chunks",
    metadata,
    Column("upload_id", Key, primary_key=True),
    Column("part", Key, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

events = _journal("events", kind=Integer, record_id=Key, issue_id=Key, chat_id=Key)
_index(events, "workspace_id", "position")
_index(events, "issue_id", "position")

logs = _journal("logs", task_id=Key, attempt=Integer, sequence=BigInteger)
_index(logs, "task_id", "position")
_index(logs, "task_id", "attempt", "sequence", unique=True)

marks = Table(
    "marks",
    metadata,
    Column("name", Key, primary_key=True),
    Column("value", BigInteger, nullable=False),
)
