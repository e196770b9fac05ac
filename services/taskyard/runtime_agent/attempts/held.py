"""The attempts that the runtime holds, and what the scheduler's messages do to them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from datetime import timedelta
from weakref import WeakSet

import structlog

from taskyard.rpc import tracing
from taskyard.rpc.concurrency import task_group
from taskyard.runtime_agent.attempts import endings
from taskyard.runtime_agent.attempts.attempt import Attempt
from taskyard.runtime_agent.attempts.run import Run
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.reports.journal import Journal
from taskyard.runtime_agent.system.lease import FOREVER, Lease
from taskyard.v1 import runtime_stream_pb2 as stream
from taskyard.v1.agent_pb2 import ON_OFFLINE_WAIT
from taskyard.v1.common_pb2 import AttemptRef

log = structlog.get_logger()

Key = tuple[str, int]

SHUTTING_DOWN = "Its runtime is shutting down."


def _key(ref: AttemptRef) -> Key:
    return ref.task_id, ref.number


class HeldAttempts:
    """Starts, renews, stops and forgets attempts, as the scheduler says. Use it within `running`."""

    _group: asyncio.TaskGroup

    def __init__(self, machine: Machine) -> None:
        self.news = asyncio.Event()  # set when there may be something to send
        self.beat_due = False  # whether a heartbeat should go before its time
        self.draining = False
        self.fault = ""  # why the machine cannot take work, if it cannot
        self.free_disk_bytes: int | None = None  # This is None until the disk has been measured.
        self._machine = machine
        self._tasks: WeakSet[asyncio.Task[None]] = WeakSet()
        self._attempts: dict[Key, Attempt] = {}
        self._lease_deadline = 0.0

    @property
    def attempts(self) -> list[Attempt]:
        """All that are held, whether they run or only wait for their reports to be acknowledged."""
        return list(self._attempts.values())

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Own the attempts' asyncio tasks during the block, and cancel those that are left at its end.

        It first takes up what an earlier process held, whose tools must be gone by now.
        """
        async with task_group() as self._group:
            for journal in Journal.all_in(self._machine.data.attempts):
                attempt = self._hold(journal.attempt, Lease(FOREVER))
                if finished := attempt.recover():
                    self._start(attempt, finished)
            yield
            for task in self._tasks:
                task.cancel()

    def heartbeat(self) -> stream.Heartbeat:
        """Make the next heartbeat, which lists every held attempt."""
        self.beat_due = False
        heartbeat = stream.Heartbeat(
            draining=self.draining, fault=self.fault, free_disk_bytes=self.free_disk_bytes
        )
        for attempt in self._attempts.values():
            held = heartbeat.held.add(attempt=attempt.ref, last_command=attempt.last_command)
            held.frozen.FromTimedelta(timedelta(seconds=attempt.lease.frozen()))
        return heartbeat

    def beat_now(self) -> None:
        """Have a heartbeat sent at once."""
        self.beat_due = True
        self.news.set()

    def set_fault(self, fault: str) -> None:
        """Say why the machine cannot take work, or with an empty `fault` that it can."""
        if bool(fault) != bool(self.fault):
            if fault:
                log.error("taking no tasks until this is mended", reason=fault)
            else:
                log.info("taking tasks again")
            self.beat_now()
        self.fault = fault

    def drain(self) -> None:
        """Take no more work, and tell the scheduler so."""
        self.draining = True
        self.beat_now()

    def reconcile(self, heartbeat: stream.Heartbeat, owned: Iterable[AttemptRef], deadline: float) -> None:
        """Act on a heartbeat's acknowledgement: renew the `owned` attempts, and stop its others.

        An attempt that came after that heartbeat is not covered, so it gets a heartbeat of its own.
        """
        self._lease_deadline = deadline
        listed, still_ours = {_key(held.attempt) for held in heartbeat.held}, set(map(_key, owned))
        for key, attempt in self._attempts.items():
            if key in listed and key in still_ours:
                attempt.renew(deadline)
            elif key in listed:
                # An ended attempt blocks its line of work until we report its end or go offline. So if it
                # has never been without a lease, it has no successor, and may still publish its work.
                if not attempt.lease.lapsed:
                    attempt.renew(deadline)
                attempt.stop(endings.stopped("The attempt is no longer this runtime's."))
            elif attempt.lease.deadline < deadline:
                self.beat_now()

    def assign(self, assignment: stream.Assignment) -> None:
        """Start the attempt, unless the assignment is a repeat."""
        if _key(assignment.attempt) in self._attempts:
            return
        waits = assignment.agent.on_offline == ON_OFFLINE_WAIT
        attempt = self._hold(assignment.attempt, Lease(FOREVER if waits else self._lease_deadline))
        for message in assignment.messages:
            attempt.mailbox.add(message)
        self._start(attempt, assignment)

    def cancel(self, cancel: stream.Cancel) -> None:
        """Stop the attempt, if it is held."""
        if attempt := self._attempts.get(_key(cancel.attempt)):
            attempt.stop(endings.stopped(cancel.reason or "The attempt was cancelled."))

    def command(self, command: stream.Command) -> None:
        """Pass a command to its attempt, and acknowledge it, unless it is a repeat or out of its turn."""
        attempt = self._attempts.get(_key(command.attempt))
        if attempt and command.number == attempt.last_command + 1:
            attempt.obey(command)
            self.beat_now()

    def acknowledge(self, ack: stream.ReportAck) -> None:
        """Drop the reports that the store has committed, and the attempt with its last one."""
        if not (attempt := self._attempts.get(_key(ack.attempt))):
            return
        attempt.spool.acknowledge(ack.sequence)
        self.news.set()
        if attempt.spool.delivered:
            del self._attempts[_key(ack.attempt)]
            attempt.spool.close()
            attempt.journal.remove()

    def _hold(self, ref: AttemptRef, lease: Lease) -> Attempt:
        # The reference is copied, since a part of a message would keep the whole message in memory.
        ref = AttemptRef(task_id=ref.task_id, number=ref.number)
        attempt = self._attempts[_key(ref)] = Attempt(ref, self._machine, lease, self.news.set)
        return attempt

    def _start(self, attempt: Attempt, given: stream.Assignment | stream.Finished) -> None:
        self._tasks.add(self._group.create_task(self._conclude(attempt, given)))

    async def _conclude(self, attempt: Attempt, given: stream.Assignment | stream.Finished) -> None:
        structlog.contextvars.bind_contextvars(task_id=attempt.ref.task_id, attempt=attempt.ref.number)
        try:
            await attempt.conclude(
                given if isinstance(given, stream.Finished) else await self._run(attempt, given)
            )
        except Exception:
            log.exception("the attempt met an error of the runtime's own")
            await attempt.conclude(
                endings.lost("Its runtime met an error of its own; see the runtime's log.")
            )

    async def _run(self, attempt: Attempt, assignment: stream.Assignment) -> stream.Finished:
        if self.draining or self.fault:
            return endings.released(self.fault or SHUTTING_DOWN)
        log.info("attempt began", agent=assignment.agent.name, provider=assignment.agent.provider)
        run = Run(assignment, attempt, self._machine)
        with tracing.under(tracing.checked(assignment.traceparent)):
            finished = await run.to_end()
        self.set_fault(run.fault or self.fault)
        return finished
