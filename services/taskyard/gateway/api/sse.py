"""Server-sent events."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from taskyard.core.errors import TaskyardError, Unavailable
from taskyard.gateway.api.wire import error_body
from taskyard.rpc.concurrency import first_to_end

KEEP_ALIVE = ": keep-alive\n\n"
RECONNECT_MILLISECONDS = 500

_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


def frame(data: str = "", *, event: str = "", cursor: str = "") -> str:
    """One server-sent event. The cursor becomes its ID, which a browser sends back when it reconnects."""
    fields = (("event", event), ("id", cursor), ("data", data))
    return "".join(f"{name}: {value}\n" for name, value in fields if value) + "\n"


def _failure(error: TaskyardError) -> str:
    return frame(json.dumps(error_body(error)), event="failure")


class EventStream(Response):
    """Sends frames until they end, the caller leaves or the gateway stops."""

    def __init__(self, frames: AsyncGenerator[str]) -> None:
        self._frames = frames

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._frames):
            try:
                first = await anext(self._frames)  # An error this early can still set the HTTP status.
            except Unavailable as error:
                first = _failure(error)  # After any status but 200, a browser would not try again.
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await _write(send, f"retry: {RECONNECT_MILLISECONDS}\n\n{first}")
            await first_to_end(self._pass_on(send), _departure(receive), scope["app"].state.stopping.wait())
        await send({"type": "http.response.body"})

    async def _pass_on(self, send: Send) -> None:
        try:
            async for frames in self._frames:
                await _write(send, frames)
        except TaskyardError as error:
            await _write(send, _failure(error))


async def _write(send: Send, text: str) -> None:
    await send({"type": "http.response.body", "body": text.encode(), "more_body": True})


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
