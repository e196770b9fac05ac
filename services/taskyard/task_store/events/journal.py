"""The journal of changes. Transactions write it; this reads it and trims it."""

from datetime import timedelta
from typing import Any

from google.protobuf.message import DecodeError
from sqlalchemy import BigInteger, Column, ColumnElement, Table, func, select

from taskyard.core import times
from taskyard.core.errors import OutOfRange
from taskyard.task_store.access.facts import WorkspaceDeleted
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.calls.watching import Reading, watch
from taskyard.task_store.db import paging, trash
from taskyard.task_store.db.news import events_topic
from taskyard.task_store.db.schema import Key, metadata
from taskyard.task_store.db.tables import events
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events.tables import SUBSCRIPTIONS
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.threads import chats
from taskyard.v1 import event_pb2 as pb

_EVENTS_PER_MESSAGE = 500
_TRIMMED = "events trimmed through"
_TRIMMED_AT_ONCE = 2000

marks = Table(
    "marks", metadata, Column("name", Key, primary_key=True), Column("value", BigInteger, nullable=False)
)


def _conditions(tx: Tx, caller: Caller, wanted: pb.EventFilter) -> list[ColumnElement[bool]]:
    conditions = [events.c.workspace_id == caller.workspace_id]
    if wanted.kinds:
        conditions.append(events.c.kind.in_(set(wanted.kinds)))
    if wanted.issue:
        conditions.append(events.c.issue_id == find_issue(tx, caller.workspace_id, wanted.issue).id)
    if wanted.chat:
        conditions.append(events.c.chat_id == chats.CATALOG.find(tx, caller.workspace_id, wanted.chat).id)
    if wanted.record_id:
        conditions.append(events.c.record_id == wanted.record_id)
    return conditions


def read_events(
    tx: Tx, conditions: list[ColumnElement[bool]], limit: int, newest_first: bool = False
) -> list[pb.Event]:
    """The events that meet these conditions, each with its cursor and its time."""
    query = select(events).where(*conditions)
    order = events.c.position.desc() if newest_first else events.c.position
    found = []
    for row in tx.connection.execute(query.order_by(order).limit(limit)):
        event = _parse(row)
        event.cursor = paging.encode(row.position, row.created)
        event.time.CopyFrom(times.timestamp(row.created))
        found.append(event)
    return found


def _parse(row: Any) -> pb.Event:
    """Read an event. A damaged one is told from its columns, so that no reader is stuck before it."""
    try:
        return pb.Event.FromString(row.body)
    except DecodeError:
        return pb.Event(
            kind=row.kind,
            record_id=row.record_id,
            issue_id=row.issue_id,
            chat_id=row.chat_id,
            message="This event is damaged in the database.",
        )


def _mark(workspace_id: str) -> str:
    return f"{_TRIMMED}/{workspace_id}"


def workspace_deleted(tx: Tx, fact: WorkspaceDeleted) -> None:
    """Throw away the workspace's mark, whose table has no column by which the trash would find it."""
    trash.put(tx, marks.c.name, _mark(fact.workspace.id))


def trimmed_through(tx: Tx, workspace_id: str) -> int:
    """The position of the workspace's last deleted event. Release 0.1.0 kept one mark for all workspaces."""
    highest = select(func.max(marks.c.value)).where(marks.c.name.in_([_TRIMMED, _mark(workspace_id)]))
    return int(tx.connection.scalar(highest) or 0)


def newest_cursor(tx: Tx, workspace_id: str) -> str:
    """The cursor from which only what happens from now on follows."""
    # Another workspace's newest event would not do, since one of ours may yet commit at a lower position.
    newest = select(events.c.position, events.c.created).where(events.c.workspace_id == workspace_id)
    found = tx.connection.execute(newest.order_by(events.c.position.desc()).limit(1)).first()
    return paging.encode(*(found or (trimmed_through(tx, workspace_id), 0)))


def _position(tx: Tx, workspace_id: str, cursor: str) -> int:
    """Read a cursor. It also holds its event's time, which gives away a database restored from a backup."""
    position, created = paging.decode(cursor, int, int)
    trimmed = trimmed_through(tx, workspace_id)
    following = select(events.c.position, events.c.created).where(events.c.position >= position)
    found = tx.connection.execute(following.order_by(events.c.position).limit(1)).first()
    if found and found.position == position:
        valid = found.created == created and position >= trimmed
    else:
        valid = position == trimmed or (position > trimmed and found is not None)
    if not valid:
        raise OutOfRange(
            "Events after that cursor are no longer kept; read afresh and watch from now.", "CURSOR_EXPIRED"
        )
    return int(position)


@rpc
def list_events(tx: Tx, caller: Caller, request: pb.ListEventsRequest) -> pb.ListEventsResponse:
    """Give a page of a workspace's events."""
    size, conditions = paging.page_size(request), _conditions(tx, caller, request.filter)
    if request.page_token:
        last = paging.decode(request.page_token, int, int)[0]
        conditions.append(events.c.position < last if request.newest_first else events.c.position > last)
    found = read_events(tx, conditions, size + 1, request.newest_first)
    return pb.ListEventsResponse(
        events=found[:size], next_page_token=found[size - 1].cursor if found[size:] else ""
    )


@streaming_rpc
async def watch_events(stream: Stream, request: pb.WatchEventsRequest) -> None:
    """Send a workspace's events as they happen, from a cursor or from now."""
    topic, conditions, cursor = await stream.read(
        lambda tx, caller: (
            events_topic(caller.workspace_id),
            _conditions(tx, caller, request.filter),
            request.cursor or newest_cursor(tx, caller.workspace_id),
        )
    )

    def read(tx: Tx, caller: Caller) -> Reading:
        nonlocal cursor
        later = events.c.position > _position(tx, caller.workspace_id, cursor)
        found = read_events(tx, [later, *conditions], _EVENTS_PER_MESSAGE)
        more = len(found) == _EVENTS_PER_MESSAGE
        cursor = found[-1].cursor if more else newest_cursor(tx, caller.workspace_id)
        return Reading(pb.WatchEventsResponse(events=found, cursor=cursor), bool(found), more)

    await watch(stream, topic, read)


def trim(tx: Tx, kept: timedelta, kept_unacknowledged: timedelta) -> bool:
    """Delete some events that are past their retention, and say whether more are left."""
    tx.lock(trash.CLEAN_UP)
    before, room = tx.now - times.from_timedelta(kept), _TRIMMED_AT_ONCE
    bound, c = tx.now - times.from_timedelta(kept_unacknowledged), SUBSCRIPTIONS.c
    slowest = dict(
        tx[SUBSCRIPTIONS].rows(select(c.workspace_id, func.min(c.position)).group_by(c.workspace_id))
    )
    # The events of operators' tokens belong to no workspace.
    for workspace_id in ["", *tx.connection.scalars(select(WORKSPACES.c.id)).all()]:
        ours = events.c.workspace_id == workspace_id
        oldest = select(events.c.position, events.c.created).where(ours).order_by(events.c.position)
        first = oldest.limit(room).subquery()
        expired = first.c.created < before
        if workspace_id in slowest:
            expired &= (first.c.position <= slowest[workspace_id]) | (first.c.created < bound)
        if last := tx.connection.scalar(select(func.max(first.c.position)).where(expired)):
            tx.connection.execute(marks.delete().where(marks.c.name == _mark(workspace_id)))
            tx.connection.execute(marks.insert().values(name=_mark(workspace_id), value=last))
            room -= tx.connection.execute(events.delete().where(ours, events.c.position <= last)).rowcount
        if room <= 0:
            return True
    return False
