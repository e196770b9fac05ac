"""Serves the public calls that a scheduler relays in batches. See `scheduler/batches.py` for why."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from types import SimpleNamespace
from typing import cast

from taskyard.core.errors import TaskyardError, Unimplemented
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.concurrency import background, task_group
from taskyard.rpc.metrics import record_call
from taskyard.rpc.serving import Context, Route, own_error

_CLOSING_SECONDS = 1

Send = Callable[[pb.RelayResponse], Awaitable[None]]


class _Answers:
    """The answers that wait for one Relay call's next message."""

    def __init__(self) -> None:
        self.response = pb.RelayResponse()
        self.ready = asyncio.Event()
        self.ready.set()  # The first message, though empty, tells the scheduler that the call is open.
        self.writing = asyncio.Lock()

    async def keep_sending(self, send: Send) -> None:
        while True:
            await self.ready.wait()
            await self.send_once(send)

    async def send_once(self, send: Send) -> None:
        async with self.writing:
            self.ready.clear()
            response, self.response = self.response, pb.RelayResponse()
            await send(response)


class Batches:
    """Passes each call of a batch to the route that would have served it alone."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._routes = {route.method.name: route for route in routes if route.method.shape == "unary_unary"}
        self._open: dict[_Answers, asyncio.Event] = {}

    async def serve(self, requests: AsyncIterator[pb.RelayRequest], send: Send) -> None:
        """Serve one Relay call, until the scheduler has ended it and has had all its answers."""
        answers = _Answers()
        ended = self._open[answers] = asyncio.Event()
        try:
            async with background(answers.keep_sending(send)):
                async with task_group() as calls:
                    async for request in requests:
                        for call in request.calls:
                            calls.create_task(self._answer(call, answers))
                await answers.send_once(send)
        finally:
            del self._open[answers]
            ended.set()

    async def close(self) -> None:
        """Ask the schedulers to send no more, and give the calls that are under way a moment to finish."""
        for answers in self._open:
            answers.response.closing = True
            answers.ready.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                for ended in list(self._open.values()):
                    await ended.wait()

    async def _answer(self, call: pb.RelayedCall, answers: _Answers) -> None:
        began, code = time.perf_counter(), "OK"
        try:
            answer = pb.RelayedAnswer(number=call.number, response=await self._handle(call))
        except Exception as failure:
            error = failure if isinstance(failure, TaskyardError) else own_error(call.method)
            refusal = pb.Refusal(code=(code := error.code), reason=error.reason, message=error.message)
            answer = pb.RelayedAnswer(number=call.number, refusal=refusal)
        record_call(call.method, code, time.perf_counter() - began)
        answers.response.answers.append(answer)
        answers.ready.set()

    async def _handle(self, call: pb.RelayedCall) -> bytes:
        if not (route := self._routes.get(call.method)):
            raise Unimplemented(f"This task-store has no method {call.method}; upgrade it.")
        # A unary handler asks its context for nothing but the caller's metadata.
        context = SimpleNamespace(invocation_metadata=call.metadata.items)
        return await route.handle(call.request, cast(Context, context)) or b""
