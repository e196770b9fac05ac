"""Holding a provider on a runtime after a quota failure, so that the queue does not fail task by task."""

from taskyard.core import times
from taskyard.task_store import inbox
from taskyard.task_store.api import lookup
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.runtime_stream_pb2 import Finished
from taskyard.v1.task_pb2 import Attempt, Task

_FIRST_PAUSE = times.MINUTE
_LONGEST_PAUSE = times.HOUR
_LONGEST_STATED = 32 * times.DAY


def note_failure(tx: Tx, task: Task, finished: Finished) -> bool:
    """Hold the provider, and say whether the task's agent waits for the reset."""
    attempt = task.attempts[-1]
    runtime = tx.runtimes[attempt.runtime_id]
    hold = next((hold for hold in runtime.quota_holds if hold.provider == attempt.provider), None)
    is_first = hold is None
    hold = hold or runtime.quota_holds.add(provider=attempt.provider)
    held_until, stated = times.micros(hold.until_time), times.micros(finished.quota_reset_time)
    if not held_until:  # runs that were already under way fail together, and count once
        hold.failures += 1
    if stated > tx.now:
        until = min(stated, tx.now + _LONGEST_STATED)
    else:
        until = held_until or tx.now + times.backoff(_FIRST_PAUSE, hold.failures, _LONGEST_PAUSE)
    hold.until_time.CopyFrom(times.timestamp(until))
    tx.runtimes.updated(runtime, finished.message)
    tx.wake_clock(until)
    if is_first:
        inbox.tell(
            tx,
            inbox.QUOTA,
            task,
            subject_id=runtime.id,
            title=f"{attempt.provider} on {runtime.name} is out of quota until {times.spoken_moment(until)}",
            message=finished.message,
            command=f"runtime get {runtime.id}",
        )
    agent = lookup.by_name(tx.agents, task.workspace_id, task.agent)
    return bool(agent and agent.wait_for_quota)


def note_success(tx: Tx, attempt: Attempt) -> None:
    runtime = tx.runtimes[attempt.runtime_id]
    for hold in runtime.quota_holds:
        if hold.provider == attempt.provider and not hold.HasField("until_time"):
            runtime.quota_holds.remove(hold)
            tx.runtimes.updated(runtime)
            return


def lift_due(tx: Tx) -> None:
    for runtime in tx.runtimes.where(tx.runtimes.c.due <= tx.now):
        for hold in runtime.quota_holds:
            if times.micros(hold.until_time) <= tx.now:
                hold.ClearField("until_time")
        tx.runtimes.updated(runtime, "A quota has reset.")
        tx.wake_dispatch()
