"""How a firing follows its task or its workflow."""

from sqlalchemy import ColumnElement, exists

from taskyard.core import issues, limits, tasks, times
from taskyard.core.text import shorten
from taskyard.task_store.autopilots.tables import AUTOPILOTS, QUEUED_FIRINGS, RUNS
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.queue.facts import TaskEnded, TaskWithdrawn
from taskyard.v1 import autopilot_pb2 as pb

QUEUED = pb.AUTOPILOT_RUN_STATUS_QUEUED
ACTIVE = pb.AUTOPILOT_RUN_STATUS_ACTIVE
COMPLETED = pb.AUTOPILOT_RUN_STATUS_COMPLETED
FAILED = pb.AUTOPILOT_RUN_STATUS_FAILED
SKIPPED = pb.AUTOPILOT_RUN_STATUS_SKIPPED
CANCELLED = pb.AUTOPILOT_RUN_STATUS_CANCELLED

_AFTER_TASK = {tasks.COMPLETED: COMPLETED, tasks.FAILED: FAILED, tasks.CANCELLED: CANCELLED}
_AFTER_WORKFLOW = {
    issues.COMPLETED: COMPLETED,
    issues.REVIEW_PENDING: COMPLETED,
    issues.ERROR: FAILED,
    issues.ARCHIVED: CANCELLED,
}


def task_ended(tx: Tx, fact: TaskEnded | TaskWithdrawn) -> None:
    """End the firing whose task this is."""
    task = fact.task
    run = tx[RUNS].get(task.autopilot_run_id)
    if run and run.task_id == task.id:
        end(tx, run, _AFTER_TASK[task.status], task.failure_message or task.output)


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """End the firing whose workflow has stopped, or correct its result when the workflow ends anew."""
    issue = fact.issue
    if issue.workflow and issue.status in _AFTER_WORKFLOW:
        for run in tx[RUNS].by(issue_id=issue.id):
            if run.status == ACTIVE or (run.id == issue.autopilot_run_id and issue.status != issues.ARCHIVED):
                end(tx, run, _AFTER_WORKFLOW[issue.status], issue.error_message)


def end(tx: Tx, run: pb.AutopilotRun, status: pb.AutopilotRunStatus.ValueType, message: str) -> None:
    """Give a firing its result, and let the next one in its queue have its turn."""
    run.status, run.message = status, shorten(message, limits.FAILURE_MESSAGE_BYTES)
    run.end_time.CopyFrom(times.timestamp(tx.now))
    tx[RUNS].moved(run, "" if status == COMPLETED else run.message)
    autopilot = tx[AUTOPILOTS][run.autopilot_id]
    if autopilot.latest_run.id == run.id:
        autopilot.latest_run.CopyFrom(run)
        tx[AUTOPILOTS].updated(autopilot)
    wake_queue(tx, autopilot.id)


def wake_queue(tx: Tx, autopilot_id: str) -> None:
    """Have the next tick see whether the first queued firing can start."""
    if first := tx[QUEUED_FIRINGS].first("created", autopilot_id=autopilot_id):
        first.due_time.CopyFrom(times.timestamp(tx.now))
        tx[QUEUED_FIRINGS].save(first)
        tx.wake_clock(tx.now)


def is_unfinished() -> ColumnElement[bool]:
    """The condition that a firing is active or queued."""
    return RUNS.c.active_for.is_not(None) | exists().where(QUEUED_FIRINGS.c.id == RUNS.c.id)
