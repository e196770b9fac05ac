"""Carries all runtimes' streams to the store and back, over one call.

One request is under way at a time. Whatever arrives meanwhile joins the next, so batches grow with the load.
"""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable

import grpc
import structlog
from prometheus_client import Gauge

from taskyard.core import limits, times
from taskyard.core.errors import Aborted, InvalidArgument, TaskyardError, Unavailable, error_for
from taskyard.core.leases import Window
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.auth import read_metadata
from taskyard.rpc.concurrency import background, first_to_end
from taskyard.rpc.errors import until_call_is_cancelled
from taskyard.rpc.serving import Context
from taskyard.scheduler.store import Store, store_error
from taskyard.scheduler.streams import RuntimeStream, parse

log = structlog.get_logger()

SyncCall = grpc.aio.StreamStreamCall[pb.SyncRequest, pb.SyncResponse]

_STREAMS = Gauge("taskyard_runtime_streams", "Runtimes' streams that this scheduler holds.")

_BYTES_PER_REQUEST = 2 * limits.MIB
_OVERDRAFT_BYTES = 6 * limits.MIB  # Hellos and heartbeats may use this much more, so they never wait.
_STREAMS_PER_REQUEST = 200
_HELLO_SECONDS = 10
_WELCOMES_IN_A_RUSH = 100


def _cannot_commit(why: str) -> Unavailable:
    return Unavailable(f"The scheduler cannot commit: {why}", "CANNOT_COMMIT")


class Exchange:
    """The scheduler's end of the Sync call, and the runtimes' streams that it carries."""

    def __init__(self, store: Store, timings: pb.Timings, on_due: Callable[[float], None]) -> None:
        self._on_due = on_due
        self._store = store
        self._timings = timings
        self._numbers = itertools.count(1)
        self._streams: dict[int, RuntimeStream] = {}
        self._welcomed: dict[str, RuntimeStream] = {}
        self._pending: dict[RuntimeStream, None] = {}  # The streams with news, in the order of service.
        self._welcome_times: deque[float] = deque(maxlen=_WELCOMES_IN_A_RUSH)
        self._dispatch = False
        self._wake = asyncio.Event()
        self._gathering: asyncio.TimerHandle | None = None
        self._unanswered_since: float | None = None  # A failed call does not reset this.
        _STREAMS.set_function(lambda: len(self._welcomed))

    def is_stalled(self) -> bool:
        """Whether the store has left a request unanswered for longer than a margin."""
        if self._unanswered_since is None:
            return False
        waited = asyncio.get_running_loop().time() - self._unanswered_since
        return waited > Window.of(self._timings).margin / times.SECOND

    def is_in_rush(self) -> bool:
        """Whether very many runtimes have connected within the last margin, so that more may be waiting."""
        since = asyncio.get_running_loop().time() - Window.of(self._timings).margin / times.SECOND
        return len(self._welcome_times) == _WELCOMES_IN_A_RUSH and self._welcome_times[0] > since

    async def attach(self, messages: AsyncIterator[bytes], context: Context) -> None:
        """Serve one runtime's stream."""
        messages, first = aiter(messages), b""
        with contextlib.suppress(TimeoutError):
            first = await asyncio.wait_for(anext(messages, b""), _HELLO_SECONDS)
        if not (request := parse(first)).HasField("hello"):
            raise InvalidArgument("A runtime's stream begins with a hello.")
        if self.is_stalled():  # Refusing at once leaves the runtime time to find another scheduler.
            raise _cannot_commit("The task-store has yet to answer an earlier request.")
        stream = RuntimeStream(
            next(self._numbers), request.hello, read_metadata(context.invocation_metadata())[0]
        )
        self._streams[stream.number] = stream
        self._heard(stream)
        try:
            async with background(stream.read(messages, self._heard)):
                async for answer in stream.answers():
                    await context.write(answer)
        finally:
            stream.closed = True
            if stream.is_unannounced:  # In a rush, hellos that nobody waits for would delay all others.
                self._forget(stream.number)
            self._heard(stream)

    def dispatch(self) -> None:
        """Have the store look for tasks to start or to stop."""
        self._dispatch = True
        self._wake.set()

    async def run(self) -> None:
        """Keep one Sync call going. When it fails, send the runtimes to find another scheduler."""
        call, answered = self._store.sync(), asyncio.Event()
        error: TaskyardError = Unavailable("No answer came from the task-store in time.")
        try:
            await first_to_end(self._listen(call, answered), self._speak(call, answered))
        except grpc.RpcError as failure:
            error = store_error(failure)
        finally:
            call.cancel()
        for stream in self._streams.values():
            stream.end(_cannot_commit(error.message))
        self._streams, self._welcomed, self._pending = {}, {}, {}
        raise error

    async def _listen(self, call: SyncCall, answered: asyncio.Event) -> None:
        with until_call_is_cancelled():
            async for response in call:
                for downlink in response.downlinks:
                    self._deliver(downlink)
                if response.HasField("due_in"):
                    self._on_due(times.micros(response.due_in) / times.SECOND)
                if response.answered:
                    answered.set()

    async def _speak(self, call: SyncCall, answered: asyncio.Event) -> None:
        """Send one request after another. Returns when the store is too slow to answer."""
        self._wake.set()  # After a stall, even an empty request shows whether it is over.
        with contextlib.suppress(TimeoutError):
            while True:
                await self._wake.wait()
                self._wake.clear()
                request = self._next_request()
                if not (request.uplinks or request.dispatch) and self._unanswered_since is None:
                    continue
                if self._unanswered_since is None:
                    self._unanswered_since = asyncio.get_running_loop().time()
                answered.clear()
                async with asyncio.timeout(self._store.patience):
                    # If the call has ended, `_listen` learns why.
                    with contextlib.suppress(asyncio.InvalidStateError):
                        await call.write(request)
                    await answered.wait()
                self._unanswered_since = None
                for uplink in request.uplinks:
                    if uplink.closed:
                        self._forget(uplink.stream)

    def _heard(self, stream: RuntimeStream, can_wait: float = 0) -> None:
        if stream.number not in self._streams:
            return
        self._pending[stream] = None
        if not can_wait:
            self._wake.set()
            return
        loop = asyncio.get_running_loop()
        if not self._gathering or loop.time() + can_wait < self._gathering.when():
            if self._gathering:
                self._gathering.cancel()
            self._gathering = loop.call_later(can_wait, self._wake.set)

    def _next_request(self) -> pb.SyncRequest:
        if self._gathering:
            self._gathering.cancel()
            self._gathering = None
        request = pb.SyncRequest(timings=self._timings)
        request.dispatch, self._dispatch = self._dispatch and bool(self._welcomed), False
        room = _BYTES_PER_REQUEST
        served: list[RuntimeStream] = []
        unserved: list[RuntimeStream] = []
        for stream in list(itertools.islice(self._pending, _STREAMS_PER_REQUEST)):
            if room < -_OVERDRAFT_BYTES:
                break
            del self._pending[stream]
            if uplink := stream.uplink(room):
                room -= uplink.ByteSize()
                request.uplinks.append(uplink)
            if stream.has_backlog and stream.epoch:
                (served if uplink and uplink.reports else unserved).append(stream)
        self._pending.update(dict.fromkeys([*unserved, *served]))
        if self._pending:
            self._wake.set()
        return request

    def _deliver(self, downlink: pb.Downlink) -> None:
        if not (stream := self._streams.get(downlink.stream)):
            return
        if downlink.HasField("refusal"):
            refusal = downlink.refusal
            log.warning("runtime refused", runtime_id=stream.runtime_id[:64], reason=refusal.reason)
            stream.end(error_for(refusal.code, refusal.message, refusal.reason))
            self._forget(stream.number)
            return
        stream.send(downlink.message)
        if downlink.message.HasField("welcome"):
            self._welcome(stream)

    def _welcome(self, stream: RuntimeStream) -> None:
        if older := self._welcomed.get(stream.runtime_id):
            older.end(Aborted("A newer stream of this runtime has replaced this one.", "STREAM_REPLACED"))
            self._forget(older.number)
        self._welcomed[stream.runtime_id] = stream
        self._welcome_times.append(asyncio.get_running_loop().time())
        log.info("runtime connected", runtime_id=stream.runtime_id, epoch=stream.epoch)
        self._heard(stream)  # The runtime may have spoken, or left, before its welcome.

    def _forget(self, number: int) -> None:
        if stream := self._streams.pop(number, None):
            self._pending.pop(stream, None)
            if self._welcomed.get(stream.runtime_id) is stream:
                del self._welcomed[stream.runtime_id]
