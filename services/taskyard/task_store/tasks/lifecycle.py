"""The moves of one task and its attempts. What they mean for issues and steps is in `outcomes.py`."""

import structlog

from taskyard.core import limits, times
from taskyard.core import tasks as rules
from taskyard.core.enums import word
from taskyard.core.text import shorten
from taskyard.internal.v1.records_pb2 import Claim, Line
from taskyard.task_store import metrics
from taskyard.task_store.autopilots import runs
from taskyard.task_store.db.news import task_topic
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.issue_pb2 import Issue

log = structlog.get_logger()


def claim_id(attempt: AttemptRef) -> str:
    return f"{attempt.task_id}.{attempt.number}"


def latest_ref(task: pb.Task) -> AttemptRef:
    return AttemptRef(task_id=task.id, number=len(task.attempts))


def attempt_on(
    tx: Tx, workspace_id: str, runtime_id: str, ref: AttemptRef
) -> tuple[pb.Task, pb.Attempt] | None:
    """The fence: a runtime speaks only for the attempts that it was given."""
    task = tx.tasks.get(ref.task_id) if ref.task_id.isalnum() else None
    if not task or task.workspace_id != workspace_id or not 1 <= ref.number <= len(task.attempts):
        return None
    attempt = task.attempts[ref.number - 1]
    return (task, attempt) if attempt.runtime_id == runtime_id else None


def is_live(attempt: pb.Attempt) -> bool:
    return not attempt.HasField("end_time")


def for_issue(issue: Issue, agent: str, source: pb.TaskSource.ValueType) -> pb.Task:
    return pb.Task(
        workspace_id=issue.workspace_id,
        agent=agent,
        source=source,
        title=issue.title,
        priority=issue.priority,
        repositories=issue.repositories,
        issue_id=issue.id,
        issue_number=issue.number,
    )


def open_tasks(tx: Tx, **scope: str) -> list[pb.Task]:
    """The unfinished tasks of an issue or a lane, oldest first."""
    matches = (tx.tasks.c[column] == value for column, value in scope.items())
    return tx.tasks.where(tx.tasks.c.status.in_(rules.OPEN), *matches, order=[tx.tasks.c.created])


def queue(tx: Tx, task: pb.Task, *, new_line: bool = False) -> pb.Task:
    task.id, task.status = new_id(), rules.QUEUED
    continues = (task.issue_id or task.chat_id) and not new_line
    before = tx.tasks.first("-created", lane=rules.lane(task)) if continues else None
    task.line_id = before.line_id if before else task.id
    tx.lines.know_absent(task.id)
    task.queue_time.CopyFrom(times.timestamp(tx.now))
    tx.wake_dispatch()
    return tx.tasks.add(task)


def line_of(tx: Tx, task: pb.Task) -> Line:
    return tx.lines.get(task.line_id) or tx.lines.add(
        Line(
            id=task.line_id,
            workspace_id=task.workspace_id,
            agent=task.agent,
            issue_id=task.issue_id,
            branch=rules.branch_name(task),
        )
    )


def move(tx: Tx, task: pb.Task, status: pb.TaskStatus.ValueType, why: str = "") -> None:
    rules.MOVES.check(task.status, status)
    task.status = status
    for field in ("failure_reason", "failure_cause", "failure_message", "end_time"):
        task.ClearField(field)
    if status == rules.QUEUED:
        task.queue_time.CopyFrom(times.timestamp(tx.now))
        tx.wake_dispatch()
    elif status not in rules.OPEN:
        task.end_time.CopyFrom(times.timestamp(tx.now))
        task.failure_message = why
        if status == rules.FAILED:
            task.failure_reason, task.failure_cause = (
                task.attempts[-1].failure_reason,
                task.attempts[-1].failure_cause,
            )
        runs.task_ended(tx, task)
    tx.tasks.moved(task, why)


def set_deadline(tx: Tx, claim: Claim, deadline: int) -> None:
    claim.deadline_time.CopyFrom(times.timestamp(deadline))
    tx.wake_clock(deadline)


def drop_claim(tx: Tx, claim: Claim) -> None:
    """The attempt's processes are gone, or its lease is, so its slot and its lane are free."""
    tx.claims.delete(claim)
    tx.news.topics.add(task_topic(claim.attempt.task_id))
    tx.wake_dispatch()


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
    attempt.end_time.CopyFrom(times.timestamp(tx.stamp()))
    claim = tx.claims.get(claim_id(latest_ref(task)))
    if claim and not tx.links[claim.runtime_id].online:  # it was waiting for a runtime that may never return
        drop_claim(tx, claim)
    elif claim:
        claim.live, claim.unsent_cancel = False, attempt.failure_message
        claim.ClearField("deadline_time")
        tx.claims.save(claim)
        tx.wake_dispatch()
    labels = word(pb.AttemptStatus.DESCRIPTOR, status), word(pb.FailureReason.DESCRIPTOR, reason)

    def tell_operators() -> None:
        metrics.ATTEMPTS.labels(*labels).inc()
        log.info("attempt ended", task_id=task.id, attempt=attempt.number, status=labels[0], reason=labels[1])

    tx.news.effects.append(tell_operators)


def stop(tx: Tx, task: pb.Task, why: str) -> None:
    """Cancel a task, leaving its issue or step to the caller."""
    if task.status in (rules.DISPATCHED, rules.RUNNING):
        end_attempt(tx, task, pb.ATTEMPT_STATUS_CANCELLED, why)
    move(tx, task, rules.CANCELLED, why)
    ignore_late_result(tx, task.line_id)


def ignore_late_result(tx: Tx, line_id: str) -> None:
    line = tx.lines.get(line_id)
    if line and line.awaits_late_result:
        line.awaits_late_result = False
        tx.lines.save(line)


def person_stepped_in(tx: Tx, issue: Issue) -> None:
    """From now on no lost attempt's late success counts here, and the issue is no longer an autopilot's."""
    for line in tx.lines.by(awaited_in=issue.id):
        ignore_late_result(tx, line.id)
    issue.ClearField("autopilot_run_id")
    tx.issues.save(issue)
