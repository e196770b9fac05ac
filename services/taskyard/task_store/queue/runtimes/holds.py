"""Keeping an agent's tasks off a runtime where its tool cannot work, so that they do not fail one by one.

Each agent has its own hold, since it may have its own key. After a pause one task tries again, and the
hold ends when a try gets an answer from the model.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from taskyard.core import budgets, issues, limits, placement, times
from taskyard.core import holds as rules
from taskyard.core.tasks import runner
from taskyard.core.text import shorten
from taskyard.task_store.access import agents
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch.fleet import Fleet
from taskyard.task_store.queue.facts import CauseGone, RuntimeFaulted, RuntimeHeld
from taskyard.task_store.queue.tables import LINES, RUNTIMES
from taskyard.v1.runtime_pb2 import Hold, Runtime
from taskyard.v1.runtime_stream_pb2 import Finished
from taskyard.v1.task_pb2 import WAIT_REASON_HELD, Attempt, Task


@contextmanager
def changing(tx: Tx, runtime: Runtime, message: str = "") -> Iterator[None]:
    """Save a change to what holds a runtime back, and announce the causes that have come or gone."""
    before = rules.causes(runtime)
    yield
    after = rules.causes(runtime)
    tx[RUNTIMES].updated(runtime, message)
    tx.wake_dispatch()
    for cause_id in before - after:
        tx.announce(CauseGone(cause_id))
    for hold in runtime.holds:
        if (cause_id := rules.cause_id(runtime, hold)) not in before:
            before.add(cause_id)
            tx.announce(RuntimeHeld(runtime, hold, cause_id))
    if rules.fault_id(runtime) in after - before:
        tx.announce(RuntimeFaulted(runtime, rules.fault_id(runtime)))


def note_failure(tx: Tx, task: Task, finished: Finished) -> bool:
    """Hold the task's agent on its runtime, and say whether the task returns to the queue at no cost."""
    attempt = task.attempts[-1]
    runtime = tx[RUNTIMES][attempt.runtime_id]
    earlier = rules.hold_on(runtime, agent := runner(task))
    # Such a task was safely waiting, and only Taskyard's own wish to try again took it out of the queue.
    was_waiting = earlier is not None and (
        times.micros(task.create_time)
        < times.micros(earlier.failure_time)
        < times.micros(attempt.dispatch_time)
    )
    with changing(tx, runtime, finished.message):
        _place(tx, earlier or runtime.holds.add(agent=agent), attempt, finished)
    has_begun = budgets.tokens(attempt.usage) or attempt.usage.cost_usd or issues.adds_to_start(finished.work)
    if has_begun or len(task.attempts) >= rules.MOST_MOVES:
        return False
    line = tx[LINES][task.line_id]
    is_tied = bool(line.unsaved_message) and issues.adds_to_base(finished.work)
    can_wait = was_waiting or bool(attempt.fallback)  # Its own agent's quota will return.
    if not (can_wait or (not is_tied and Fleet(tx, task.workspace_id).has_unheld_runtime(task))):
        return False
    if not is_tied:
        line.unsaved_message = task.unsaved_message = ""
    if attempt.session_id and not attempt.resumed:  # The tool may not even have stored the prompt in it.
        line.ClearField("session_id")
    tx[LINES].save(line)
    return True


def _place(tx: Tx, hold: Hold, attempt: Attempt, finished: Finished) -> None:
    hold.provider, hold.cause = attempt.provider, finished.failure_cause
    hold.message = shorten(finished.message, limits.KIB)
    if not hold.HasField("create_time"):
        hold.create_time.CopyFrom(times.timestamp(tx.now))
    if not hold.HasField("until_time"):  # Runs that were already under way fail together, and count as one.
        hold.failures += 1
        hold.failure_time.CopyFrom(times.timestamp(tx.stamp()))
        hold.until_time.CopyFrom(times.timestamp(tx.now + rules.pause(hold.failures)))
        tx.wake_clock(times.micros(hold.until_time))


def note_success(tx: Tx, task: Task, attempt: Attempt) -> None:
    """End the hold that an attempt was a try for, and those of the agents that sign in the same way."""
    runtime = tx[RUNTIMES].get(attempt.runtime_id)
    if not (runtime and runtime.holds):
        return
    proven = agents.CATALOG.named(tx, task.workspace_id, runner(task, attempt))

    def is_disproved(hold: Hold) -> bool:
        other = agents.CATALOG.named(tx, task.workspace_id, hold.agent)
        began_later = times.micros(attempt.dispatch_time) > times.micros(hold.failure_time)
        return began_later and bool(proven and other and rules.start_alike(proven, other))

    _lift(tx, runtime, is_disproved)


def lift_for_agent(tx: Tx, workspace_id: str, agent: str) -> None:
    """End an agent's holds on every runtime, because its set-up has changed or it is gone."""
    for runtime in tx[RUNTIMES].by(workspace_id=workspace_id):
        _lift(tx, runtime, lambda hold: hold.agent == agent)


def _lift(tx: Tx, runtime: Runtime, is_over: Callable[[Hold], bool]) -> None:
    if over := [hold for hold in runtime.holds if is_over(hold)]:
        with changing(tx, runtime, "A hold has ended."):
            for hold in over:
                runtime.holds.remove(hold)


def try_for_new_work(tx: Tx, task: Task) -> None:
    """Allow a try at once if only holds keep a new task waiting. Whoever sent it may just have signed in."""
    online = tx[RUNTIMES].by(online_in=task.workspace_id)
    if not (held := [(runtime, hold) for runtime in online if (hold := rules.hold_on(runtime, task.agent))]):
        return
    wait = Fleet(tx, task.workspace_id).suitable(task)
    if isinstance(wait, placement.Wait) and wait.reason == WAIT_REASON_HELD:
        for runtime, hold in held:
            hold.ClearField("until_time")
            tx[RUNTIMES].save(runtime)


def end_due_pauses(tx: Tx, runtime: Runtime) -> None:
    """End the pauses whose time has come. Each hold keeps its count of failures until a success."""
    with changing(tx, runtime, "A pause has ended."):
        for holds in (runtime.quota_holds, runtime.holds):
            for hold in holds:
                if times.micros(hold.until_time) <= tx.now:
                    hold.ClearField("until_time")
