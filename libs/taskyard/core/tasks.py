"""A task's life: its statuses, its lane, and which failures earn another attempt."""

import itertools

from google.protobuf.timestamp_pb2 import Timestamp

from taskyard.core import times
from taskyard.core.enums import word
from taskyard.core.errors import FailedPrecondition
from taskyard.core.moves import Moves
from taskyard.v1 import task_pb2 as pb

QUEUED = pb.TASK_STATUS_QUEUED
DISPATCHED = pb.TASK_STATUS_DISPATCHED
RUNNING = pb.TASK_STATUS_RUNNING
COMPLETED = pb.TASK_STATUS_COMPLETED
FAILED = pb.TASK_STATUS_FAILED
CANCELLED = pb.TASK_STATUS_CANCELLED

OPEN = (QUEUED, DISPATCHED, RUNNING)
LIVE = (DISPATCHED, RUNNING)
STOPPED = (FAILED, CANCELLED)

# A failed attempt that is retried takes its task straight back to `queued`.
# Only the late success of a lost attempt takes a queued or failed task to `completed`.
MOVES = Moves(
    "task",
    pb.TaskStatus.DESCRIPTOR,
    {
        QUEUED: {DISPATCHED, CANCELLED, COMPLETED},
        DISPATCHED: {RUNNING, QUEUED, COMPLETED, FAILED, CANCELLED},
        RUNNING: {QUEUED, COMPLETED, FAILED, CANCELLED},
        FAILED: {COMPLETED},
        COMPLETED: set(),
        CANCELLED: set(),
    },
)

MAX_ATTEMPTS = 2
MAX_DECLINES = 6
CHAT_PRIORITY = 5
MAX_PRIORITY = 100
MAX_CHAIN = 8

LOST = (pb.FAILURE_REASON_RUNTIME_OFFLINE, pb.FAILURE_REASON_RUNTIME_RECOVERY)
RETRYABLE = (*LOST, pb.FAILURE_REASON_TIMEOUT)
# Resuming a session that failed like this would fail the same way for ever.
SPOILS_SESSION = (pb.FAILURE_CAUSE_CONTEXT, pb.FAILURE_CAUSE_INVALID_REQUEST)
WORKFLOW_SOURCES = (pb.TASK_SOURCE_STEP, pb.TASK_SOURCE_REVIEW, pb.TASK_SOURCE_MERGE)


def require_unfinished(task: pb.Task, done: str) -> None:
    """Refuse to act on a task that has ended. `done` names the action, as in "it cannot be paused"."""
    if task.status not in OPEN:
        status = word(pb.TaskStatus.DESCRIPTOR, task.status)
        message = f"Task {task.id[:8]} has ended ({status}), so it cannot be {done}."
        if task.issue_number:
            message += f" To ask for more, comment on issue {task.issue_number}."
        raise FailedPrecondition(message, "TASK_ENDED")


def has_stored_files(task: pb.Task, asked: Timestamp) -> bool:
    """Whether the store has the task's files as they were when CheckpointTask asked for them, or later."""
    if task.status != RUNNING:
        return not is_being_stored(task)
    return times.micros(task.attempts[-1].saved_time) >= times.micros(asked)


def is_being_stored(task: pb.Task) -> bool:
    """Whether the task's latest attempt was stopped, and its runtime has yet to send its last checkpoint."""
    return any(
        attempt.status in (pb.ATTEMPT_STATUS_RELEASED, pb.ATTEMPT_STATUS_CANCELLED)
        and not attempt.HasField("exit_time")
        for attempt in task.attempts[-1:]
    )


def runner(task: pb.Task, attempt: pb.Attempt | None = None) -> str:
    """The agent whose set-up runs an attempt, by default the latest: the task's own, or a fallback."""
    if attempt is None and task.attempts:
        attempt = task.attempts[-1]
    return attempt.fallback if attempt and attempt.fallback else task.agent


def retry_facts(task: pb.Task) -> pb.Task:
    """A copy of a task with only what `is_retried` reads, small enough to send to a scheduler."""
    return pb.Task(
        id=task.id,
        workspace_id=task.workspace_id,
        source=task.source,
        autopilot_run_id=task.autopilot_run_id,
        attempts=[
            pb.Attempt(status=attempt.status, failure_reason=attempt.failure_reason)
            for attempt in task.attempts
        ],
    )


def is_retried(task: pb.Task, reason: pb.FailureReason.ValueType) -> bool:
    """Whether a task returns to the queue when its latest attempt fails for this reason."""
    if task.autopilot_run_id:  # A retry would overlap the autopilot's next firing.
        return False
    if task.source in (pb.TASK_SOURCE_STEP, pb.TASK_SOURCE_MERGE):  # A workflow counts its own retries.
        return False
    counted = sum(attempt.status != pb.ATTEMPT_STATUS_RELEASED for attempt in task.attempts)
    return reason in RETRYABLE and counted - failed_checks(task) < MAX_ATTEMPTS


def failed_checks(task: pb.Task) -> int:
    """How many of a task's attempts ended in a failing check. These have a limit of their own."""
    return sum(attempt.failure_reason == pb.FAILURE_REASON_CHECK_FAILED for attempt in task.attempts)


def is_fixing(task: pb.Task) -> bool:
    """Whether the task's latest attempt follows straight on one whose check failed."""
    return len(task.attempts) > 1 and task.attempts[-2].failure_reason == pb.FAILURE_REASON_CHECK_FAILED


def declined_in_a_row(task: pb.Task) -> list[pb.Attempt]:
    """The attempts that runtimes have declined since the last one that was not released, oldest first."""
    handed_back = itertools.takewhile(
        lambda attempt: attempt.declined or attempt.status == pb.ATTEMPT_STATUS_RELEASED, task.attempts[::-1]
    )
    return [attempt for attempt in handed_back if attempt.declined][::-1]


def decline_pause(task: pb.Task, first: int) -> int:
    """How long the runtimes that have declined a task wait before they try it again. Once may be chance."""
    repeats = len(declined_in_a_row(task)) - 1
    return times.backoff(first, repeats, 10 * times.MINUTE) if repeats else 0


def lane(task: pb.Task) -> str:
    """What a task works on, and as whom.

    A lane runs one attempt at a time. Its tasks share a line of work, until a rerun starts a new one.
    """
    role = {pb.TASK_SOURCE_REVIEW: "review", pb.TASK_SOURCE_MERGE: "merge"}.get(task.source, "work")
    return f"{task.step_id or task.issue_id or task.chat_id or task.id}/{role}/{task.agent.lower()}"


def branch_name(task: pb.Task) -> str:
    """The branch of the line of work that this task begins."""
    subject = str(task.issue_number or ("chat" if task.chat_id else "task"))
    part = "merged" if task.source == pb.TASK_SOURCE_MERGE else task.node or task.agent
    return f"taskyard/{subject}-{part}-{task.line_id[:6]}".lower()
