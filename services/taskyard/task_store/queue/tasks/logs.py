"""Task logs. Each batch that a runtime reported is one row."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from google.protobuf.message import DecodeError
from sqlalchemy import ColumnElement, select

from taskyard.core import limits, times
from taskyard.core import tasks as rules
from taskyard.core.errors import OutOfRange
from taskyard.task_store.calls import lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.calls.watching import Reading, watch
from taskyard.task_store.db import paging, trash
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import CLAIMS, TASKS, log_batches
from taskyard.task_store.queue.tasks.queries import find_task
from taskyard.v1 import log_pb2 as pb
from taskyard.v1.runtime_stream_pb2 import LogBatch, Report

_ROWS_PER_QUERY = 32
_ENTRIES_PER_MESSAGE = 2000
_BYTES_PER_MESSAGE = limits.MIB
_TRIMMED_AT_ONCE = 500


def append(tx: Tx, workspace_id: str, report: Report) -> None:
    """Add a batch of lines to its task's log, unless it is already there. This needs no turn."""
    if report.log.entries:
        row = {
            "task_id": report.attempt.task_id,
            "attempt": report.attempt.number,
            "sequence": report.sequence,
        }
        tx.append(log_batches, {**row, "workspace_id": workspace_id, "body": report.log.SerializeToString()})
        tx.news.topics.add(report.attempt.task_id)


def _rows(tx: Tx, task_id: str, start: int | None, backwards: bool) -> Iterator[Any]:
    c = log_batches.c
    query = select(c.position, c.created, c.attempt, c.body).where(c.task_id == task_id)
    query = query.order_by(c.position.desc() if backwards else c.position).limit(_ROWS_PER_QUERY)
    while True:
        bound: list[ColumnElement[bool]] = []
        if start is not None:
            bound = [c.position <= start if backwards else c.position >= start]
        rows = tx.connection.execute(query.where(*bound)).all()
        yield from rows
        if len(rows) < _ROWS_PER_QUERY:
            return
        start = rows[-1].position + (-1 if backwards else 1)


def _entries(tx: Tx, task_id: str, cursor: str, backwards: bool) -> Iterator[pb.LogEntry]:
    """The entries beyond a cursor, which names a row by its position and time, and an entry in it."""
    start, created, index = paging.decode(cursor, int, int, int) if cursor else (None, 0, 0)
    rows = _rows(tx, task_id, start, backwards)
    if cursor:
        row = next(rows, None)
        if row is None or (row.position, row.created) != (start, created):
            raise OutOfRange(
                "That part of the log is no longer kept; read it from its start.", "CURSOR_EXPIRED"
            )
        yield from _unpack(row, backwards, slice(index) if backwards else slice(index + 1, None))
    for row in rows:
        yield from _unpack(row, backwards, slice(None))


def latest(tx: Tx, task_id: str) -> Sequence[pb.LogEntry]:
    """The end of a task's log, newest first, with the lines that this transaction has yet to commit."""
    pending = [row["body"] for row in tx.appended(log_batches) if row["task_id"] == task_id]
    new = [entry for body in pending for entry in LogBatch.FromString(body).entries]
    stored = _entries(tx, task_id, "", backwards=True)
    return _take(itertools.chain(reversed(new), stored), _ENTRIES_PER_MESSAGE)[0]


def _unpack(row: Any, backwards: bool, part: slice) -> Iterator[pb.LogEntry]:
    try:
        entries = list(LogBatch.FromString(row.body).entries)
    except DecodeError:
        missing = "Some lines are missing here, because they are damaged in the database."
        entries = [
            pb.LogEntry(
                kind=pb.LOG_KIND_NOTICE, time=times.timestamp(row.created), text=missing, is_error=True
            )
        ]
    for index in range(len(entries))[part][:: -1 if backwards else 1]:
        entry = entries[index]
        entry.attempt, entry.cursor = row.attempt, paging.encode(row.position, row.created, index)
        yield entry


def _take(entries: Iterator[pb.LogEntry], count: int) -> tuple[Sequence[pb.LogEntry], bool]:
    """As many as one message holds, and whether more follow."""
    taken: list[pb.LogEntry] = []
    room = _BYTES_PER_MESSAGE
    for entry in entries:
        if len(taken) == count or room <= 0:
            return taken, True
        taken.append(entry)
        room -= entry.ByteSize()
    return taken, False


@rpc
def list_task_log(tx: Tx, caller: Caller, request: pb.ListTaskLogRequest) -> pb.ListTaskLogResponse:
    """Give a page of a task's log, from its start or from its end."""
    task = find_task(tx, caller.workspace_id, request.task)
    size = paging.page_size(request, default=1000, most=10_000)
    entries, more = _take(_entries(tx, task.id, request.page_token, request.from_end), size)
    return pb.ListTaskLogResponse(
        entries=entries[::-1] if request.from_end else entries,
        next_page_token=entries[-1].cursor if more else "",
    )


@streaming_rpc
async def watch_task_log(stream: Stream, request: pb.WatchTaskLogRequest) -> None:
    """Send a task's log as it grows, until the task has ended and its processes are gone."""
    task_id = await stream.read(lambda tx, caller: find_task(tx, caller.workspace_id, request.task).id)
    cursor, known_status = request.cursor, None

    def read(tx: Tx, _caller: Caller) -> Reading:
        nonlocal cursor, known_status
        status = tx.connection.scalar(select(TASKS.c.status).where(TASKS.c.id == task_id))
        if status is None:
            raise lookup.not_found("task", task_id)
        entries, more = _take(_entries(tx, task_id, cursor, backwards=False), _ENTRIES_PER_MESSAGE)
        is_news = bool(entries) or status != known_status
        cursor, known_status = entries[-1].cursor if entries else cursor, status
        last = status not in rules.OPEN and not tx[CLAIMS].first(task_id=task_id)
        return Reading(pb.WatchTaskLogResponse(entries=entries, status=status), is_news, more, last)

    await watch(stream, task_id, read)


def trim(tx: Tx, kept: timedelta) -> bool:
    """Delete some batches that are older than this, and say whether more are left."""
    tx.lock(trash.CLEAN_UP)
    c = log_batches.c
    oldest = select(c.position, c.created).order_by(c.position).limit(_TRIMMED_AT_ONCE).subquery()
    expired = select(oldest.c.position).where(oldest.c.created < tx.now - times.from_timedelta(kept))
    deleted = tx.connection.execute(log_batches.delete().where(c.position.in_(expired)))
    return deleted.rowcount == _TRIMMED_AT_ONCE
