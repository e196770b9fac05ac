"""The moves of one task and its attempts, and what a source does with its tasks: queue and withdraw."""

import structlog

from taskyard.core import limits, messages, times
from taskyard.core import tasks as rules
from taskyard.core.enums import word
from taskyard.core.text import shorten
from taskyard.internal.v1.records_pb2 import WorkLine
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import claims, metrics, traces
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.facts import TaskWithdrawn
from taskyard.task_store.queue.runtimes import holds
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, TASKS
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.common_pb2 import AttemptRef

log = structlog.get_logger()


def latest_ref(task: pb.Task) -> AttemptRef:
    """Name the task's latest attempt."""
    return AttemptRef(task_id=task.id, number=len(task.attempts))


def is_live(attempt: pb.Attempt) -> bool:
    """Whether the attempt still decides its task's outcome."""
    return not attempt.HasField("end_time")


def queue(tx: Tx, task: pb.Task, *, new_line: bool = False) -> pb.Task:
    """Store a new task. Unless told otherwise, it continues the line of work of the last one in its lane."""
    task.id, task.status = new_id(), rules.QUEUED
    traces.begin(task)
    task.person = task.person or tx.actor.person
    continues = (task.issue_id or task.chat_id) and not new_line
    before = tx[TASKS].first("-created", lane=rules.lane(task)) if continues else None
    task.line_id = before.line_id if before else task.id
    tx[LINES].know_absent(task.id)
    task.queue_time.CopyFrom(times.timestamp(tx.now))
    tx.wake_dispatch()
    holds.try_for_new_work(tx, task)
    return tx[TASKS].add(task)


def withdraw(tx: Tx, task: pb.Task, why: str) -> None:
    """Cancel a task for its own source, which sees to the consequences itself."""
    stop(tx, task, why)
    tx.announce(TaskWithdrawn(task))


def line_of(tx: Tx, task: pb.Task) -> WorkLine:
    """The task's line of work, which is stored when its first task is dispatched."""
    return tx[LINES].get(task.line_id) or tx[LINES].add(
        WorkLine(
            id=task.line_id,
            workspace_id=task.workspace_id,
            agent=task.agent,
            issue_id=task.issue_id,
            branch=rules.branch_name(task),
        )
    )


def move(tx: Tx, task: pb.Task, status: pb.TaskStatus.ValueType, why: str = "") -> None:
    """Give a task another status, if the table of moves allows it."""
    rules.MOVES.check(task.status, status)
    previous, task.status = task.status, status
    for field in ("failure_reason", "failure_cause", "failure_message", "end_time", "retry_time"):
        task.ClearField(field)
    if status == rules.QUEUED:
        task.queue_time.CopyFrom(times.timestamp(tx.now))
        tx.wake_dispatch()
    elif status not in rules.OPEN:
        task.end_time.CopyFrom(times.timestamp(tx.now))
        task.failure_message = why
        task.ClearField("pause")
        if status == rules.FAILED:
            last = task.attempts[-1]
            task.failure_reason, task.failure_cause = last.failure_reason, last.failure_cause
    tx[TASKS].moved(task, why)
    traces.note_move(tx, task, previous)


def end_attempt(
    tx: Tx,
    task: pb.Task,
    status: pb.AttemptStatus.ValueType,
    why: str = "",
    reason: pb.FailureReason.ValueType = pb.FAILURE_REASON_UNSPECIFIED,
    cause: pb.FailureCause.ValueType = pb.FAILURE_CAUSE_UNSPECIFIED,
) -> None:
    """Decide the latest attempt. If its processes may still run, its claim stays, and its runtime is told."""
    attempt = task.attempts[-1]
    attempt.status, attempt.failure_reason, attempt.failure_cause = status, reason, cause
    attempt.failure_message = shorten(why, limits.FAILURE_MESSAGE_BYTES)
    traces.note_end_of_attempt(tx, task, is_late=not is_live(attempt))
    attempt.end_time.CopyFrom(times.timestamp(tx.stamp()))
    for message in task.messages:
        if message.state == messages.DELIVERED:  # The tool's queue ends with the tool.
            message.state = messages.WAITING
    claim = tx[CLAIMS].get(claim_id(latest_ref(task)))
    if claim and not tx[PRESENCES][claim.runtime_id].online:
        claims.drop(tx, claim)  # It was waiting for a runtime that may never return.
    elif claim:
        claim.live, claim.unsent_cancel = False, attempt.failure_message
        claim.ClearField("deadline_time")
        tx[CLAIMS].save(claim)
        tx.wake_dispatch()
    labels = word(pb.AttemptStatus.DESCRIPTOR, status), word(pb.FailureReason.DESCRIPTOR, reason)

    def tell_operators() -> None:
        metrics.ATTEMPTS.labels(*labels).inc()
        log.info("attempt ended", task_id=task.id, attempt=attempt.number, status=labels[0], reason=labels[1])

    tx.note_after_commit(tell_operators)


def stop(tx: Tx, task: pb.Task, why: str) -> None:
    """Cancel a task and its live attempt, announcing nothing."""
    if task.status in (rules.DISPATCHED, rules.RUNNING):
        end_attempt(tx, task, pb.ATTEMPT_STATUS_CANCELLED, why)
    move(tx, task, rules.CANCELLED, why)
    ignore_late_result(tx, task.line_id)
    tx.wake_dispatch()  # The inbox may be calling this task stuck.


def ignore_late_result(tx: Tx, line_id: str) -> None:
    """Make sure that the success of a lost attempt on this line of work no longer counts."""
    line = tx[LINES].get(line_id)
    if line and line.awaits_late_result:
        line.awaits_late_result = False
        tx[LINES].save(line)
