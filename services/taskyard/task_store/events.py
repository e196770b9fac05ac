"""The journal of changes. Transactions write it; this reads it and trims it."""

from sqlalchemy import ColumnElement, func, select

from taskyard.core import times
from taskyard.core.errors import OutOfRange
from taskyard.task_store.api import lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.api.watching import Reading, watch
from taskyard.task_store.db import paging
from taskyard.task_store.db.news import events_topic
from taskyard.task_store.db.schema import events, marks
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.threads.chats import CHATS
from taskyard.v1 import event_pb2 as pb

_EVENTS_PER_MESSAGE = 500
_TRIMMED = "events trimmed through"
_NEWEST = select(events.c.position, events.c.created).order_by(events.c.position.desc()).limit(1)


def _conditions(tx: Tx, caller: Caller, wanted: pb.EventFilter) -> list[ColumnElement[bool]]:
    conditions = [events.c.workspace_id == caller.workspace_id]
    if wanted.kinds:
        conditions.append(events.c.kind.in_(set(wanted.kinds)))
    if wanted.issue:
        conditions.append(events.c.issue_id == lookup.issue(tx, caller.workspace_id, wanted.issue).id)
    if wanted.chat:
        conditions.append(events.c.chat_id == CHATS.find(tx, caller.workspace_id, wanted.chat).id)
    if wanted.record_id:
        conditions.append(events.c.record_id == wanted.record_id)
    return conditions


def _read(
    tx: Tx, conditions: list[ColumnElement[bool]], limit: int, newest_first: bool = False
) -> list[pb.Event]:
    query = select(events.c.position, events.c.created, events.c.body).where(*conditions)
    order = events.c.position.desc() if newest_first else events.c.position
    found = []
    for row in tx.connection.execute(query.order_by(order).limit(limit)):
        event = pb.Event.FromString(row.body)
        event.cursor = paging.encode(row.position, row.created)
        event.time.CopyFrom(times.timestamp(row.created))
        found.append(event)
    return found


def _trimmed_through(tx: Tx) -> int:
    return int(tx.connection.scalar(select(marks.c.value).where(marks.c.name == _TRIMMED)) or 0)


def _newest_cursor(tx: Tx) -> str:
    return paging.encode(*(tx.connection.execute(_NEWEST).first() or (_trimmed_through(tx), 0)))


def _position(tx: Tx, cursor: str) -> int:
    """A cursor also holds its event's time, which gives away a database restored from a backup."""
    position, created = paging.decode(cursor, int, int)
    following = select(events.c.position, events.c.created).where(events.c.position >= position)
    found = tx.connection.execute(following.order_by(events.c.position).limit(1)).first()
    if found and found.position == position:
        valid = found.created == created
    else:
        trimmed = _trimmed_through(tx)
        valid = position == trimmed or (position > trimmed and found is not None)
    if not valid:
        raise OutOfRange(
            "Events after that cursor are no longer kept; read afresh and watch from now.", "CURSOR_EXPIRED"
        )
    return int(position)


@rpc
def list_events(tx: Tx, caller: Caller, request: pb.ListEventsRequest) -> pb.ListEventsResponse:
    size, conditions = paging.page_size(request), _conditions(tx, caller, request.filter)
    if request.page_token:
        last = paging.decode(request.page_token, int, int)[0]
        conditions.append(events.c.position < last if request.newest_first else events.c.position > last)
    found = _read(tx, conditions, size + 1, request.newest_first)
    return pb.ListEventsResponse(
        events=found[:size], next_page_token=found[size - 1].cursor if found[size:] else ""
    )


@streaming_rpc
async def watch_events(stream: Stream, request: pb.WatchEventsRequest) -> None:
    topic, conditions, cursor = await stream.read(
        lambda tx, caller: (
            events_topic(caller.workspace_id),
            _conditions(tx, caller, request.filter),
            request.cursor or _newest_cursor(tx),
        )
    )

    def read(tx: Tx, _caller: Caller) -> Reading:
        nonlocal cursor
        found = _read(tx, [events.c.position > _position(tx, cursor), *conditions], _EVENTS_PER_MESSAGE)
        more = len(found) == _EVENTS_PER_MESSAGE
        cursor = found[-1].cursor if more else _newest_cursor(tx)
        return Reading(pb.WatchEventsResponse(events=found, cursor=cursor), bool(found), more)

    await watch(stream, topic, read)


def trim(tx: Tx, before: int, limit: int) -> int:
    oldest = select(events.c.position, events.c.created).order_by(events.c.position).limit(limit).subquery()
    last = tx.connection.scalar(select(func.max(oldest.c.position)).where(oldest.c.created < before))
    if last is None:
        return 0
    tx.connection.execute(marks.delete().where(marks.c.name == _TRIMMED))
    tx.connection.execute(marks.insert().values(name=_TRIMMED, value=last))
    return tx.connection.execute(events.delete().where(events.c.position <= last)).rowcount
