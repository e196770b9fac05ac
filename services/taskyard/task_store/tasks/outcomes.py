"""What follows from a task's start or end: for the task, its thread, its issue or step, and the inbox."""

from taskyard.core import tasks as rules
from taskyard.task_store import inbox
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee
from taskyard.task_store.tasks import lifecycle
from taskyard.task_store.threads import waking
from taskyard.task_store.workflows import reactions
from taskyard.v1 import task_pb2 as pb


def start(tx: Tx, task: pb.Task) -> None:
    task.attempts[-1].status = pb.ATTEMPT_STATUS_RUNNING
    lifecycle.move(tx, task, rules.RUNNING)
    if task.source in rules.WORKFLOW_SOURCES:
        reactions.task_started(tx, task)
    elif task.issue_id:
        assignee.task_started(tx, task)


def complete(tx: Tx, task: pb.Task, output: str) -> None:
    if task.status == rules.FAILED:
        inbox.dealt_with(tx, subject_id=task.id, kind=inbox.FAILURE)
    task.output = output
    lifecycle.end_attempt(tx, task, pb.ATTEMPT_STATUS_COMPLETED)
    lifecycle.move(tx, task, rules.COMPLETED)
    if task.issue_id or task.chat_id:
        line = tx.lines[task.line_id]
        line.seen_time.CopyFrom(task.attempts[-1].dispatch_time)
        tx.lines.save(line)
    _react(tx, task)


def fail(
    tx: Tx,
    task: pb.Task,
    reason: pb.FailureReason.ValueType,
    why: str,
    cause: pb.FailureCause.ValueType = pb.FAILURE_CAUSE_UNSPECIFIED,
) -> None:
    lifecycle.end_attempt(tx, task, pb.ATTEMPT_STATUS_FAILED, why, reason, cause)
    why = task.attempts[-1].failure_message
    line = tx.lines[task.line_id]
    line.awaits_late_result = reason in rules.LOST
    if cause in rules.SPOILS_SESSION and line.session_id:
        line.session_notice = f"The session {line.session_id} can no longer be used, so this is a fresh one."
        line.ClearField("session_id")
    tx.lines.save(line)
    if rules.is_retried(task):
        lifecycle.move(tx, task, rules.QUEUED, why)
    else:
        lifecycle.move(tx, task, rules.FAILED, why)
        _react(tx, task)


def release(tx: Tx, task: pb.Task, why: str) -> None:
    lifecycle.end_attempt(tx, task, pb.ATTEMPT_STATUS_RELEASED, why)
    lifecycle.move(tx, task, rules.QUEUED, why)


def cancel(tx: Tx, task: pb.Task, why: str) -> None:
    lifecycle.stop(tx, task, why)
    _react(tx, task)


def _react(tx: Tx, task: pb.Task) -> None:
    if task.source in rules.WORKFLOW_SOURCES:
        reactions.task_ended(tx, task)
        return
    if task.issue_id or task.chat_id:
        waking.post_outcome(tx, task)
    if task.issue_id:
        assignee.task_ended(tx, task)
    if task.status == rules.FAILED:
        short = task.id[:8]
        command = f"issue rerun {task.issue_number} --task {short}" if task.issue_id else f"task logs {short}"
        title = f"{task.agent} failed: {task.title}"
        inbox.tell(tx, inbox.FAILURE, task, title=title, message=task.failure_message, command=command)
