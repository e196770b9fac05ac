"""The queue's tables, and the columns that are derived from its records."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table, Text

from taskyard.core import tasks as rules
from taskyard.core.placement import Route
from taskyard.core.times import micros
from taskyard.internal.v1.records_pb2 import Claim, Invitation, Lookout, Presence, Spending, Upload, WorkLine
from taskyard.task_store.db.kinds import Kind, Row, folded, search_column
from taskyard.task_store.db.schema import Key, index, journal_table, metadata, record_table
from taskyard.v1 import event_pb2, runtime_pb2
from taskyard.v1.task_pb2 import Task


def route_column(task: Task) -> str | None:
    """The route that a task is on, which only a queued one has, unless it is paused."""
    return Route.of(task).encode() if task.status == rules.QUEUED and not task.HasField("pause") else None


def _task_columns(task: Task) -> Row:
    return {
        "agent": folded(task.agent),
        "status": task.status,
        "source": task.source,
        "issue_id": task.issue_id or None,
        "chat_id": task.chat_id or None,
        "step_id": task.step_id or None,
        "chain_id": task.chain_id or None,
        "lane": rules.lane(task) if task.issue_id or task.chat_id else None,
        "route": route_column(task),
        "rank": -task.priority,
        "search": search_column(task.title, task.prompt),
        "due": micros(task.retry_time) or None,
        "ended": micros(task.end_time) or None,
    }


_tasks = record_table(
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
    ended=BigInteger,
    due=BigInteger,
)
index(_tasks, "workspace_id", "created")
index(_tasks, "workspace_id", "status", "created")
index(_tasks, "workspace_id", "agent", "created")
index(_tasks, "workspace_id", "route", "rank", "created", only_with="route")
index(_tasks, "issue_id", "status")
index(_tasks, "chat_id", "created")
index(_tasks, "lane", "created")
index(_tasks, "chain_id")
index(_tasks, "due")
TASKS = Kind(
    "task",
    _tasks,
    Task,
    _task_columns,
    event_pb2.RECORD_KIND_TASK,
    event_fields=lambda task: {"attempt": len(task.attempts)},
    watched=True,
    loop_columns=("route", "due"),
)


def _line_columns(line: WorkLine) -> Row:
    return {
        "awaited_in": line.issue_id if line.awaits_late_result and line.issue_id else None,
        "tied_to": line.runtime_id if line.unsaved_message else None,
    }


_lines = record_table("lines", awaited_in=Key, tied_to=Key)
index(_lines, "tied_to")
index(_lines, "awaited_in")
LINES = Kind("line of work", _lines, WorkLine, _line_columns)


def _claim_columns(claim: Claim) -> Row:
    return {
        "runtime_id": claim.runtime_id,
        "task_id": claim.attempt.task_id,
        "due": micros(claim.deadline_time) or None,
    }


_claims = record_table("claims", runtime_id=Key, task_id=Key, due=BigInteger)
index(_claims, "runtime_id")
CLAIMS = Kind("claim", _claims, Claim, _claim_columns, loop_columns=("runtime_id", "due"))


def _runtime_columns(runtime: runtime_pb2.Runtime) -> Row:
    pauses = [hold.until_time for hold in runtime.quota_holds] + [hold.until_time for hold in runtime.holds]
    return {
        "name": folded(runtime.name),
        "online_in": runtime.workspace_id if runtime.status == runtime_pb2.RUNTIME_STATUS_ONLINE else None,
        "due": min(filter(None, map(micros, pauses)), default=None),
    }


_runtimes = record_table("runtimes", name=Key, online_in=Key, due=BigInteger)
index(_runtimes, "online_in")
index(_runtimes, "due")
RUNTIMES = Kind(
    "runtime",
    _runtimes,
    runtime_pb2.Runtime,
    _runtime_columns,
    event_pb2.RECORD_KIND_RUNTIME,
    loop_columns=("online_in", "due"),
)


def _presence_columns(presence: Presence) -> Row:
    # `heard`, `lease_end` and `free_disk` are not derived from the record; `runtimes/leases.py` writes them.
    return {
        "left_at": None if presence.online else micros(presence.heartbeat_time),
        "online_in": presence.workspace_id if presence.online else None,
        "kept": 1 if presence.kept else None,
    }


PRESENCES = Kind(
    "runtime's presence",
    record_table(
        "links",
        heard=BigInteger,
        left_at=BigInteger,
        online_in=Key,
        lease_end=BigInteger,
        free_disk=BigInteger,
        kept=Integer,
    ),
    Presence,
    _presence_columns,
    loop_columns=("left_at", "online_in"),
)

LOOKOUTS = Kind(
    "lookout",
    record_table("lookouts", due=BigInteger),
    Lookout,
    lambda lookout: {"due": micros(lookout.look_time)},
    loop_columns=("due",),
)

INVITATIONS = Kind("invitation", record_table("invitations"), Invitation)

_spending = record_table("spending", day=Key, agent=Key, issue_number=BigInteger)
index(_spending, "workspace_id", "day", "agent")
SPENDING = Kind(
    "day's spending",
    _spending,
    Spending,
    lambda spent: {"day": spent.day, "agent": folded(spent.agent), "issue_number": spent.issue_number},
)
DAILY_TOTALS = Kind("daily total", record_table("daily_totals"), Spending)


def _upload_columns(upload: Upload) -> Row:
    checkpoint = upload.checkpoint
    return {
        "checkpoint_id": checkpoint.id if upload.complete else None,
        "task_id": checkpoint.attempt.task_id if upload.complete else None,
        "line_id": checkpoint.line_id if upload.complete else None,
        "attempt_time": micros(checkpoint.attempt_time),
        "parent_id": upload.parent_id or None,
        "kept_until": micros(upload.kept_until_time) or None,
    }


_uploads = record_table(
    "uploads",
    checkpoint_id=Key,
    task_id=Key,
    line_id=Key,
    attempt_time=BigInteger,
    parent_id=Key,
    kept_until=BigInteger,
)
index(_uploads, "checkpoint_id")
index(_uploads, "task_id")
index(_uploads, "line_id", "attempt_time", "created")
index(_uploads, "created")
index(_uploads, "parent_id")
UPLOADS = Kind("checkpoint", _uploads, Upload, _upload_columns)

chunks = Table(
    "chunks",
    metadata,
    Column("upload_id", Key, primary_key=True),
    Column("part", Key, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("inflated_size", Integer),  # This is set only if the data is compressed.
    info={"rows_per_deletion": 8},
)

log_batches = journal_table("logs", task_id=Key, attempt=Integer, sequence=BigInteger)
index(log_batches, "task_id", "position")
index(log_batches, "task_id", "attempt", "sequence", unique=True)
# Logs are written without a turn. A lock for each task keeps its rows in the order of their commits.
log_batches.info["ordered_by"] = "task_id"
