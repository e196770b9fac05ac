"""A task's life: its statuses, its lane, and which failures earn another attempt."""

from taskyard.core.moves import Moves
from taskyard.v1 import task_pb2 as pb

QUEUED = pb.TASK_STATUS_QUEUED
DISPATCHED = pb.TASK_STATUS_DISPATCHED
RUNNING = pb.TASK_STATUS_RUNNING
COMPLETED = pb.TASK_STATUS_COMPLETED
FAILED = pb.TASK_STATUS_FAILED
CANCELLED = pb.TASK_STATUS_CANCELLED

OPEN = (QUEUED, DISPATCHED, RUNNING)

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
CHAT_PRIORITY = 5
MAX_PRIORITY = 100
MAX_CHAIN = 8

LOST = (pb.FAILURE_REASON_RUNTIME_OFFLINE, pb.FAILURE_REASON_RUNTIME_RECOVERY)
RETRYABLE = (*LOST, pb.FAILURE_REASON_TIMEOUT)
# Resuming a session that failed like this would fail the same way for ever.
SPOILS_SESSION = (pb.FAILURE_CAUSE_CONTEXT, pb.FAILURE_CAUSE_INVALID_REQUEST)
WORKFLOW_SOURCES = (pb.TASK_SOURCE_STEP, pb.TASK_SOURCE_REVIEW, pb.TASK_SOURCE_MERGE)


def is_retried(task: pb.Task) -> bool:
    """Whether a task whose latest attempt has just failed returns to the queue."""
    if task.autopilot_run_id:  # the next firing would overlap it
        return False
    if task.source in (pb.TASK_SOURCE_STEP, pb.TASK_SOURCE_MERGE):  # the workflow has counters of its own
        return False
    counted = sum(attempt.status != pb.ATTEMPT_STATUS_RELEASED for attempt in task.attempts)
    return task.attempts[-1].failure_reason in RETRYABLE and counted < MAX_ATTEMPTS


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
