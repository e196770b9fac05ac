"""Task logs. Each batch that a runtime reported is one row."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, select

from taskyard.core import limits
from taskyard.core import tasks as rules
from taskyard.core.errors import OutOfRange
from taskyard.task_store.api import lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.api.watching import Reading, watch
from taskyard.task_store.db import paging
from taskyard.task_store.db.news import task_topic
from taskyard.task_store.db.schema import logs
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import log_pb2 as pb
from taskyard.v1.runtime_stream_pb2 import LogBatch, Report

_ROWS_PER_QUERY = 32
_ENTRIES_PER_MESSAGE = 2000
_BYTES_PER_MESSAGE = limits.MIB


def append(tx: Tx, workspace_id: str, report: Report) -> None:
    """A batch that is already there is passed over."""
    if report.log.entries:
        row = {
            "task_id": report.attempt.task_id,
            "attempt": report.attempt.number,
            "sequence": report.sequence,
        }
        tx.journal(logs, {**row, "workspace_id": workspace_id, "body": report.log.SerializeToString()})
        tx.news.topics.add(task_topic(report.attempt.task_id))


def _rows(tx: Tx, task_id: str, start: int | None, backwards: bool) -> Iterator[Any]:
    c = logs.c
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


def _unpack(row: Any, backwards: bool, part: slice) -> Iterator[pb.LogEntry]:
    entries = LogBatch.FromString(row.body).entries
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
    task = lookup.task(tx, caller.workspace_id, request.task)
    size = paging.page_size(request, default=1000, most=10_000)
    entries, more = _take(_entries(tx, task.id, request.page_token, request.from_end), size)
    return pb.ListTaskLogResponse(
        entries=entries[::-1] if request.from_end else entries,
        next_page_token=entries[-1].cursor if more else "",
    )


@streaming_rpc
async def watch_task_log(stream: Stream, request: pb.WatchTaskLogRequest) -> None:
    task_id = await stream.read(lambda tx, caller: lookup.task(tx, caller.workspace_id, request.task).id)
    cursor, known_status = request.cursor, None

    def read(tx: Tx, _caller: Caller) -> Reading:
        nonlocal cursor, known_status
        status = tx.connection.scalar(select(tx.tasks.c.status).where(tx.tasks.c.id == task_id))
        if status is None:
            raise lookup.not_found("task", task_id)
        entries, more = _take(_entries(tx, task_id, cursor, backwards=False), _ENTRIES_PER_MESSAGE)
        is_news = bool(entries) or status != known_status
        cursor, known_status = entries[-1].cursor if entries else cursor, status
        last = status not in rules.OPEN and not tx.claims.first(task_id=task_id)
        return Reading(pb.WatchTaskLogResponse(entries=entries, status=status), is_news, more, last)

    await watch(stream, task_topic(task_id), read)


def trim(tx: Tx, before: int, limit: int) -> int:
    oldest = select(logs.c.position, logs.c.created).order_by(logs.c.position).limit(limit).subquery()
    expired = select(oldest.c.position).where(oldest.c.created < before)
    return tx.connection.execute(logs.delete().where(logs.c.position.in_(expired))).rowcount
