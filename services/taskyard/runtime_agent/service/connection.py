"""The stream to the scheduler: dialling, sending heartbeats and reports, and acting on the answers."""

import asyncio
import contextlib
import itertools
from typing import NoReturn

import grpc
import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from taskyard.core import errors, times
from taskyard.core.leases import Window
from taskyard.core.limits import KIB, MIB
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import release_calls
from taskyard.rpc.concurrency import first_to_end
from taskyard.rpc.errors import from_rpc_error, until_call_is_cancelled
from taskyard.runtime_agent.attempts.held import HeldAttempts
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.system.lease import now
from taskyard.v1 import runtime_stream_pb2 as stream
from taskyard.v1.runtime_stream_pb2_grpc import RuntimeStreamServiceStub

log = structlog.get_logger()

Call = grpc.aio.StreamStreamCall[stream.AttachRequest, stream.AttachResponse]

_MESSAGE_BYTES = 512 * KIB
# No more reports than this go unacknowledged, so a heartbeat never waits behind more.
_UNACKNOWLEDGED_BYTES = MIB
_FIRST_PATIENCE_SECONDS = 10  # how long to wait for an answer until a scheduler has stated its timings
_LONGEST_BACKOFF_SECONDS = 2
# Dialling again cannot mend these.
_REFUSALS = (
    errors.Unauthenticated,
    errors.PermissionDenied,
    errors.InvalidArgument,
    errors.AlreadyExists,
    errors.FailedPrecondition,
)


class _Broken(Exception):
    """The stream ended or fell silent, which means nothing but that it must be dialled again."""


class Connection:
    """Keeps one stream to a scheduler open, and dials another whenever it breaks."""

    def __init__(self, machine: Machine, held: HeldAttempts, hello: stream.Hello) -> None:
        self.hello = hello
        self.connected = asyncio.Event()  # set while the stream has had a heartbeat acknowledged
        self.last_acknowledged = stream.Heartbeat()
        self._machine = machine
        self._held = held
        self._metadata = call_metadata(machine.token)
        self._sequences = itertools.count(1)
        self._unanswered: dict[int, tuple[stream.Heartbeat, float]] = {}
        self._hello_is_stale = False
        self._failures = 0  # since the last stream that worked
        self._patience: float = _FIRST_PATIENCE_SECONDS

    def introduce_again(self) -> None:
        """Open a new stream, since that is the only way to send a changed `hello`."""
        self._hello_is_stale = True
        self._held.news.set()

    async def keep_up(self) -> None:
        """Stay connected, until the scheduler refuses this runtime."""
        is_broken = retry_if_exception_type(_Broken)
        await AsyncRetrying(retry=is_broken, wait=self._backoff, before_sleep=_release_channel)(self._dial)

    def _backoff(self, state: RetryCallState) -> float:
        self._failures += 1
        # tenacity counts every failure since the start, but the wait must grow only within one outage.
        state.attempt_number = self._failures
        # A long outage must not fill the log, so it gets failures 1, 16, 32, 64 and so on.
        is_worth_a_line = self._failures == 1 or (self._failures >= 16 and self._failures.bit_count() == 1)
        if is_worth_a_line and state.outcome:
            log.warning("not connected; dialling again", reason=str(state.outcome.exception()))
        longest = min(self._machine.heartbeat_seconds / 2, _LONGEST_BACKOFF_SECONDS)
        return wait_random_exponential(multiplier=0.05, max=longest)(state)

    async def _dial(self) -> None:
        address = self._machine.scheduler.address
        try:
            # A fresh channel resolves the name again, and passes over a replica that does not answer.
            async with self._machine.scheduler.aio_channel() as channel:
                await self._converse(RuntimeStreamServiceStub(channel).Attach(metadata=self._metadata))
        except TimeoutError:
            raise _Broken(f"The scheduler at {address} does not answer.") from None
        except grpc.RpcError as rpc_error:
            error = from_rpc_error(rpc_error, f"the scheduler at {address}")
            if isinstance(error, _REFUSALS):
                raise errors.FailedPrecondition(
                    f"The scheduler at {address} refused this runtime: {error.message}", error.reason
                ) from None
            raise _Broken(error.message) from None
        finally:
            self.connected.clear()

    async def _converse(self, call: Call) -> None:
        self._hello_is_stale = False
        async with asyncio.timeout(self._patience):
            await _send(call, stream.AttachRequest(hello=self.hello))
            while not (message := await _receive(call)).HasField("welcome"):
                pass
        self._machine.terms.CopyFrom(message.welcome)
        # Schedulers' settings may differ, so a lease counts by the window of the stream that grants it.
        window = Window.of(message.welcome)
        self._patience = window.longest_silence / times.SECOND
        self._unanswered.clear()
        for attempt in self._held.attempts:
            attempt.spool.rewind()
        await first_to_end(self._listen(call, window), self._speak(call))

    async def _speak(self, call: Call) -> NoReturn:
        next_beat = 0.0
        while not self._hello_is_stale:
            self._held.news.clear()
            if self._held.beat_due or now() >= next_beat:
                heartbeat = self._held.heartbeat()
                heartbeat.sequence = next(self._sequences)
                self._unanswered[heartbeat.sequence] = heartbeat, now()
                next_beat = now() + self._machine.heartbeat_seconds
                await _send(call, stream.AttachRequest(heartbeat=heartbeat))
            elif reports := self._next_reports():
                await _send(call, stream.AttachRequest(reports=stream.Reports(reports=reports)))
            else:
                timer = asyncio.get_running_loop().call_later(next_beat - now(), self._held.news.set)
                await self._held.news.wait()
                timer.cancel()
        raise _Broken("The tools on this machine have changed.")

    def _next_reports(self) -> list[stream.Report]:
        """The shortest backlogs go first, so that a chatty tool holds up no other's result."""
        spools = [attempt.spool for attempt in self._held.attempts]
        room = min(_UNACKNOWLEDGED_BYTES - sum(spool.unanswered_bytes for spool in spools), _MESSAGE_BYTES)
        reports = []
        for spool in sorted(spools, key=lambda spool: spool.unsent_bytes):
            while spool.unsent_bytes and room > 0:
                reports.append(spool.take())
                room -= reports[-1].ByteSize()
        return reports

    async def _listen(self, call: Call, window: Window) -> NoReturn:
        while True:
            async with asyncio.timeout(self._patience):
                message = await _receive(call)
            match message.WhichOneof("message"):
                case "heartbeat_ack":
                    self._renew(message.heartbeat_ack, window)
                case "assignments":
                    for assignment in message.assignments.assignments:
                        self._held.assign(assignment)
                case "cancel":
                    self._held.cancel(message.cancel)
                case "command":
                    self._held.command(message.command)
                case "report_acks":
                    for ack in message.report_acks.acks:
                        self._held.acknowledge(ack)

    def _renew(self, ack: stream.HeartbeatAck, window: Window) -> None:
        if ack.sequence not in self._unanswered:
            return
        self.last_acknowledged, sent = self._unanswered[ack.sequence]
        self._unanswered = {
            number: beat for number, beat in self._unanswered.items() if number > ack.sequence
        }
        self._held.reconcile(self.last_acknowledged, ack.owned, sent + window.lease / times.SECOND)
        if not self.connected.is_set():
            log.info("connected", server=self._machine.scheduler.address, epoch=self._machine.terms.epoch)
            self._failures = 0
            self.connected.set()


def _release_channel(state: RetryCallState) -> None:
    if state.outcome:
        release_calls(state.outcome.exception())


async def _send(call: Call, message: stream.AttachRequest) -> None:
    """Write the message. If the call has ended, do nothing: the next read gives the cause."""
    with until_call_is_cancelled(), contextlib.suppress(asyncio.InvalidStateError, grpc.RpcError):
        await call.write(message)


async def _receive(call: Call) -> stream.AttachResponse:
    message = await call.read()
    if not isinstance(message, stream.AttachResponse):
        raise _Broken("The scheduler ended the stream.")
    return message
