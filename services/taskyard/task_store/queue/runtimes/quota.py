"""Holding a provider on a runtime after a quota failure, so that the queue does not fail task by task."""

from taskyard.core import tasks, times
from taskyard.task_store.access import agents
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import QuotaRanOut
from taskyard.task_store.queue.tables import RUNTIMES
from taskyard.v1.runtime_stream_pb2 import Finished
from taskyard.v1.task_pb2 import Attempt, Task

_FIRST_PAUSE = times.MINUTE
_LONGEST_PAUSE = times.HOUR
_LONGEST_STATED = 32 * times.DAY


def note_failure(tx: Tx, task: Task, finished: Finished) -> bool:
    """Hold the provider, and say whether the task returns to the queue, for the reset or for a fallback."""
    attempt = task.attempts[-1]
    runtime = tx[RUNTIMES][attempt.runtime_id]
    hold = next((hold for hold in runtime.quota_holds if hold.provider == attempt.provider), None)
    hold = hold or runtime.quota_holds.add(provider=attempt.provider)
    held_until, stated = times.micros(hold.until_time), times.micros(finished.quota_reset_time)
    if not held_until:  # Runs that were already under way fail together, and count as one failure.
        hold.failures += 1
        hold.ClearField("agents")
    if tasks.runner(task) not in hold.agents:
        hold.agents.append(tasks.runner(task))
    if stated > tx.now:
        until = min(stated, tx.now + _LONGEST_STATED)
    else:
        until = held_until or tx.now + times.backoff(_FIRST_PAUSE, hold.failures, _LONGEST_PAUSE)
    hold.until_time.CopyFrom(times.timestamp(until))
    tx[RUNTIMES].updated(runtime, finished.message)
    tx.wake_clock(until)
    if not held_until:
        tx.announce(QuotaRanOut(task, runtime, attempt.provider, until, finished.message))
    agent = agents.CATALOG.named(tx, task.workspace_id, task.agent)
    return bool(agent and (agent.wait_for_quota or agent.fallback))


def note_success(tx: Tx, attempt: Attempt) -> None:
    """Forget the earlier quota failures of the attempt's provider on its runtime."""
    runtime = tx[RUNTIMES][attempt.runtime_id]
    for hold in runtime.quota_holds:
        if hold.provider == attempt.provider and not hold.HasField("until_time"):
            runtime.quota_holds.remove(hold)
            tx[RUNTIMES].updated(runtime)
            return
