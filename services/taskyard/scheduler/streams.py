"""One runtime's stream: what it has said and the store has yet to hear, and what waits to go down."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable

from google.protobuf.message import DecodeError

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument, TaskyardError
from taskyard.internal.v1.store_pb2 import Uplink
from taskyard.v1.runtime_stream_pb2 import AttachRequest, AttachResponse, Heartbeat, Hello, Reports

_REPORTS_BYTES = 4 * limits.MIB
# Twice what a runtime may have unacknowledged, so only one that breaks that rule is ever made to wait.
_BACKLOG_BYTES = 8 * limits.MIB
_UNSENT_MESSAGES = 10_000  # More are dropped if a runtime never reads. Its heartbeats make up for it.
_GATHER_SECONDS = 0.05
_IDLE_BEAT_SECONDS = 0.2


def parse(data: bytes) -> AttachRequest:
    """Read one message of a runtime."""
    if len(data) > _REPORTS_BYTES:
        raise InvalidArgument("A message on the runtime stream can have up to 4 MiB.", "TOO_LARGE")
    try:
        return AttachRequest.FromString(data)
    except DecodeError as error:
        raise InvalidArgument("The message is not a valid AttachRequest.") from error


class RuntimeStream:
    """The two queues of one runtime's stream."""

    def __init__(self, number: int, hello: Hello, token: str) -> None:
        self.number = number
        self.runtime_id = hello.runtime_id
        self.epoch = 0  # The welcome brings the real one.
        self.closed = False
        self._greeting: Uplink | None = Uplink(stream=number, hello=hello, token=token)
        self._heartbeat: Heartbeat | None = None
        self._reports: deque[tuple[Reports, int]] = deque()
        self._backlog = 0
        self._has_room = asyncio.Event()
        # The last message in the queue, if it holds assignments, so that more can join it.
        self._unsent_assignments: AttachResponse | None = None
        self._down: asyncio.Queue[AttachResponse | TaskyardError | None] = asyncio.Queue()

    @property
    def is_unannounced(self) -> bool:
        """Whether its hello has yet to go to the store."""
        return self._greeting is not None

    @property
    def has_backlog(self) -> bool:
        """Whether reports are waiting for the store."""
        return bool(self._reports)

    async def read(
        self, messages: AsyncIterator[bytes], heard: Callable[["RuntimeStream", float], None]
    ) -> None:
        """Take in what the runtime says. `heard` is also told how many seconds that can wait."""
        try:
            async for data in messages:
                request = parse(data)
                if request.HasField("hello"):
                    raise InvalidArgument("Only the first message of a stream is a hello.")
                if request.HasField("heartbeat"):
                    self._heartbeat = request.heartbeat
                elif request.reports.reports:
                    self._reports.append((request.reports, len(data)))
                    self._backlog += len(data)
                heard(self, _can_wait(request))
                while self._backlog > _BACKLOG_BYTES:
                    self._has_room.clear()
                    await self._has_room.wait()
        except TaskyardError as error:
            self.end(error)
        else:
            self.end(None)

    def uplink(self, room: int) -> Uplink | None:
        """What to tell the store. Reports stop at `room` bytes; the heartbeat always goes."""
        if not self.epoch:
            greeting, self._greeting = self._greeting, None
            return greeting
        uplink = Uplink(
            stream=self.number, runtime_id=self.runtime_id, epoch=self.epoch, heartbeat=self._heartbeat
        )
        self._heartbeat, size = None, 0
        while self._reports and size < room:
            reports, length = self._reports.popleft()
            uplink.reports.extend(reports.reports)
            size += length
        self._backlog -= size
        self._has_room.set()
        uplink.closed = self.closed and not self._reports
        return uplink if uplink.HasField("heartbeat") or uplink.reports or uplink.closed else None

    def send(self, message: AttachResponse) -> None:
        """Queue a message for the runtime."""
        if message.HasField("welcome"):
            self.epoch = message.welcome.epoch
        last = self._unsent_assignments
        if message.HasField("assignments") and last and last.ByteSize() + message.ByteSize() < limits.MIB:
            last.MergeFrom(message)  # A message costs more than an assignment in it.
        elif self._down.qsize() < _UNSENT_MESSAGES:
            self._down.put_nowait(message)
            self._unsent_assignments = message if message.HasField("assignments") else None

    def end(self, error: TaskyardError | None) -> None:
        """End the stream, once what is queued has been sent."""
        self._down.put_nowait(error)

    async def answers(self) -> AsyncIterator[bytes]:
        """Yield the queued messages until the stream ends."""
        while (item := await self._down.get()) is not None:
            if isinstance(item, TaskyardError):
                raise item
            if item is self._unsent_assignments:
                self._unsent_assignments = None
            yield item.SerializeToString()


def _can_wait(request: AttachRequest) -> float:
    """Logs and routine heartbeats come all the time, and cost the store less when they come together."""
    beat, reports = request.heartbeat, request.reports.reports
    if beat.sequence > 1:
        is_idle = not (beat.held or beat.draining or beat.fault)
        return _IDLE_BEAT_SECONDS if is_idle else _GATHER_SECONDS
    return _GATHER_SECONDS if reports and all(report.HasField("log") for report in reports) else 0
