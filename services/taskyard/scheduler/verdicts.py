"""Detects offline runtimes and overdue attempts, and decides what becomes of their tasks.

This does no I/O, and goes by the database's time, which each tick brings. The store checks each verdict's
facts again before it commits it.
"""

from dataclasses import dataclass

from taskyard.core import tasks, times
from taskyard.core.leases import Window
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.v1 import task_pb2


@dataclass(frozen=True)
class Ruling:
    """The verdicts that are due now, and how long it is until the next one may be."""

    request: pb.JudgeRequest | None
    next_in: int | None


class Judge:
    """Gives verdicts, but only as a witness: after a whole window in which heartbeats could be recorded.

    Otherwise an outage of the services would make every runtime look silent.
    """

    def __init__(self, timings: pb.Timings) -> None:
        self._timings = timings
        self._window = Window.of(timings)
        self._witness_since = 0
        self._last_tick: int | None = None
        self._least_lead: int | None = None  # The database's clock has been at most this far ahead of ours.

    def interrupt(self) -> None:
        """Note that heartbeats may have been lost through our fault, so everyone gets a new window."""
        self._last_tick = None

    def compare_clocks(self, tick: pb.TickResponse, asked: int, answered: int) -> None:
        """Start a new window if the database's clock has jumped ahead, which would end leases early.

        The tick was taken between `asked` and `answered`, which are on a clock that never steps.
        """
        now = times.micros(tick.now_time)
        if self._least_lead is not None and now - answered - self._least_lead > self._window.longest_step:
            self.interrupt()
            self._least_lead = None
        self._least_lead = now - asked if self._least_lead is None else min(self._least_lead, now - asked)

    def consider(self, tick: pb.TickResponse) -> Ruling:
        """Rule on what a tick has told."""
        now = times.micros(tick.now_time)
        if self._last_tick is None or not 0 <= now - self._last_tick <= self._window.longest_stall:
            self._witness_since = now
        self._last_tick = now

        witness = pb.Witness(since_time=times.timestamp(self._witness_since), last_time=tick.now_time)
        request, later = pb.JudgeRequest(timings=self._timings, witness=witness), []
        for runtime in tick.late_runtimes:
            # A runtime that was told a longer window than ours also gets that long to reconnect.
            window = max(self._window.offline_after, times.micros(runtime.offline_after))
            if (due := self._witnessed(times.micros(runtime.lease_end_time), window)) > now:
                later.append(due - now)
            else:
                request.offline.append(_offline(runtime))
        for attempt in tick.due_attempts:
            if (
                due := self._witnessed(times.micros(attempt.deadline_time), self._window.offline_after)
            ) > now:
                later.append(due - now)
            else:
                request.overdue.append(_failed(attempt, task_pb2.FAILURE_REASON_TIMEOUT))
        return Ruling(request if request.offline or request.overdue else None, min(later, default=None))

    def _witnessed(self, due: int, window: int) -> int:
        """When a verdict that is due at this moment may be given."""
        return max(due, self._witness_since + window)


def _offline(runtime: pb.LateRuntime) -> pb.OfflineVerdict:
    return pb.OfflineVerdict(
        workspace_id=runtime.workspace_id,
        runtime_id=runtime.runtime_id,
        heard_time=runtime.heard_time,
        attempts=[
            pb.AttemptVerdict(seen=attempt, sequel=pb.SEQUEL_WAIT)
            if attempt.waits_offline
            else _failed(attempt, task_pb2.FAILURE_REASON_RUNTIME_OFFLINE)
            for attempt in runtime.attempts
        ],
    )


def _failed(attempt: pb.LiveAttempt, reason: task_pb2.FailureReason.ValueType) -> pb.AttemptVerdict:
    requeue = tasks.is_retried(attempt.task, reason)
    return pb.AttemptVerdict(seen=attempt, sequel=pb.SEQUEL_REQUEUE if requeue else pb.SEQUEL_FAIL)
