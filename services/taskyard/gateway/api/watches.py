"""WatchEvents and WatchTaskLog as server-sent events. Each event's ID is its cursor."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import enums
from taskyard.core.errors import InvalidArgument
from taskyard.gateway.api.sse import KEEP_ALIVE, EventStream, frame
from taskyard.gateway.api.wire import to_json
from taskyard.gateway.upstream import Api
from taskyard.v1.event_pb2 import EventFilter, RecordKind, WatchEventsRequest, WatchEventsResponse
from taskyard.v1.log_pb2 import WatchTaskLogRequest, WatchTaskLogResponse
from taskyard.v1.task_pb2 import TaskStatus


async def events(request: Request) -> Response:
    """Stream the events that match the query."""
    watch = WatchEventsRequest(cursor=_cursor(request), filter=_filter(request))
    return EventStream(_event_frames(Api(request).watch(watch), watch.cursor))


async def task_log(request: Request) -> Response:
    """Stream a task's log and its changes of status, until it has finished."""
    watch = WatchTaskLogRequest(task=request.path_params["task"], cursor=_cursor(request))
    return EventStream(_log_frames(Api(request).watch(watch)))


def _cursor(request: Request) -> str:
    cursor = request.headers.get("last-event-id") or request.query_params.get("cursor", "")
    if not cursor.isprintable():  # It is sent back as a line of the stream.
        raise InvalidArgument("cursor: it has characters that no cursor has; copy it again.")
    return cursor


def _filter(request: Request) -> EventFilter:
    query = request.query_params
    try:
        kinds = [
            RecordKind.ValueType(enums.number(RecordKind.DESCRIPTOR, kind)) for kind in query.getlist("kind")
        ]
    except ValueError as error:
        raise InvalidArgument(f"kind: {error}.") from error
    return EventFilter(
        kinds=kinds,
        issue=query.get("issue", ""),
        chat=query.get("chat", ""),
        record_id=query.get("record_id", ""),
    )


async def _event_frames(answers: AsyncGenerator[WatchEventsResponse], start: str) -> AsyncGenerator[str]:
    ready = False
    async with aclosing(answers):
        async for answer in answers:
            frames = "".join(frame(to_json(event), cursor=event.cursor) for event in answer.events)
            if not ready:
                ready = True
                yield frame("{}", event="ready", cursor=start or answer.cursor) + frames
            else:  # The cursor moves on even while nothing matches, so that it does not expire.
                yield frames or KEEP_ALIVE + frame(cursor=answer.cursor)


async def _log_frames(answers: AsyncGenerator[WatchTaskLogResponse]) -> AsyncGenerator[str]:
    status = "{}"
    async with aclosing(answers):
        async for answer in answers:
            frames = "".join(frame(to_json(entry), cursor=entry.cursor) for entry in answer.entries)
            if (latest := json.dumps({"status": TaskStatus.Name(answer.status)})) != status:
                status = latest
                frames += frame(status, event="status")
            yield frames or KEEP_ALIVE
    yield frame(status, event="end")
