"""A task's start and its ways to end. Each is announced, so that its source can react."""

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import traces
from taskyard.task_store.queue.facts import TaskEnded, TaskStarted
from taskyard.task_store.queue.tables import LINES, PRESENCES, TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.v1 import task_pb2 as pb


def start(tx: Tx, task: pb.Task) -> None:
    """Note that the live attempt's tool is running."""
    task.attempts[-1].status = pb.ATTEMPT_STATUS_RUNNING
    lifecycle.move(tx, task, rules.RUNNING)
    tx.announce(TaskStarted(task))


def complete(tx: Tx, task: pb.Task, output: str) -> None:
    """End a task with the answer of its latest attempt."""
    task.output = output
    lifecycle.end_attempt(tx, task, pb.ATTEMPT_STATUS_COMPLETED)
    # An attempt that only merged has no session, so the agent has yet to see what is new in the thread.
    if (task.issue_id or task.chat_id) and task.attempts[-1].session_id:
        line = tx[LINES][task.line_id]
        line.ClearField("read_comment_ids")
        line.seen_time.CopyFrom(task.attempts[-1].dispatch_time)
        tx[LINES].save(line)
    _end(tx, task, rules.COMPLETED)


def fail(
    tx: Tx,
    task: pb.Task,
    reason: pb.FailureReason.ValueType,
    why: str,
    cause: pb.FailureCause.ValueType = pb.FAILURE_CAUSE_UNSPECIFIED,
    *,
    requeue: bool | None = None,
) -> None:
    """Fail the live attempt, and requeue or fail its task. A scheduler's verdict brings that decision."""
    lifecycle.end_attempt(tx, task, pb.ATTEMPT_STATUS_FAILED, why, reason, cause)
    why = task.attempts[-1].failure_message
    line = lifecycle.line_of(tx, task)
    line.awaits_late_result = reason in rules.LOST
    if cause in rules.SPOILS_SESSION and line.session_id:
        line.session_notice = f"The session {line.session_id} can no longer be used, so this is a fresh one."
        line.ClearField("session_id")
    tx[LINES].save(line)
    if rules.is_retried(task, reason) if requeue is None else requeue:
        lifecycle.move(tx, task, rules.QUEUED, why)
    else:
        _end(tx, task, rules.FAILED, why)


def release(tx: Tx, task: pb.Task, why: str) -> None:
    """Return a task to the queue at no cost, as when its runtime shuts down or its quota runs out."""
    lifecycle.end_attempt(tx, task, pb.ATTEMPT_STATUS_RELEASED, why)
    lifecycle.move(tx, task, rules.QUEUED, why)


def suspend(tx: Tx, task: pb.Task, why: str) -> None:
    """Stop a live attempt at no cost. Its runtime saves its files, and the next attempt resumes its session.

    If the tool turns out to have finished before the stop reached it, that success counts.
    """
    release(tx, task, why)
    line = lifecycle.line_of(tx, task)
    line.awaits_late_result = True
    tx[LINES].save(line)


def decline(tx: Tx, task: pb.Task, why: str) -> None:
    """Take back a task that its runtime cannot do. That runtime pauses longer each time, up to a limit."""
    task.attempts[-1].declined = True
    declined = rules.declined_in_a_row(task)
    if len(declined) >= rules.MAX_DECLINES:
        names = ", ".join(dict.fromkeys(attempt.runtime_name for attempt in declined))
        why = f"It was handed back {len(declined)} times in a row, by {names}. {why}"
        fail(tx, task, pb.FAILURE_REASON_DECLINED, why)
        return
    release(tx, task, why)
    if pause := rules.decline_pause(task, retry_backoff(tx, task)):
        task.retry_time.CopyFrom(times.timestamp(tx.now + pause))
        tx[TASKS].save(task)
        tx.wake_clock(tx.now + pause)


def end_pause(tx: Tx, task: pb.Task) -> None:
    """Let the runtimes that declined a task try it again."""
    task.ClearField("retry_time")
    tx[TASKS].updated(task)
    tx.wake_dispatch()


def cancel(tx: Tx, task: pb.Task, why: str) -> None:
    """Cancel a task for someone other than its source."""
    previous = task.status
    lifecycle.stop(tx, task, why)
    tx.announce(TaskEnded(task, previous))


def retry_backoff(tx: Tx, task: pb.Task) -> int:
    """The first pause before a retry, as set on the scheduler of the task's latest attempt."""
    presence = tx[PRESENCES].get(task.attempts[-1].runtime_id) if task.attempts else None
    return times.micros(presence.timings.retry_backoff) if presence else 0


def _end(tx: Tx, task: pb.Task, status: pb.TaskStatus.ValueType, why: str = "") -> None:
    previous = task.status
    lifecycle.move(tx, task, status, why)
    with traces.caused_by(task):
        tx.announce(TaskEnded(task, previous))
