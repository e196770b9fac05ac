"""The messages that steer a task: how far each has got, and what becomes of one that comes too late."""

from taskyard.core import tasks, times
from taskyard.v1 import task_pb2 as pb

WAITING = pb.MESSAGE_STATE_WAITING
DELIVERED = pb.MESSAGE_STATE_DELIVERED
READ = pb.MESSAGE_STATE_READ
FOLLOW_UP = pb.MESSAGE_STATE_FOLLOW_UP
UNDELIVERED = pb.MESSAGE_STATE_UNDELIVERED

# Somebody who types to a run may not see it end. For this long, their message still becomes a follow-up.
JUST_ENDED = 30 * times.SECOND


def unread(task: pb.Task) -> list[pb.TaskMessage]:
    """The task's messages that its agent has not read, and that no other task has taken over."""
    return [message for message in task.messages if message.state not in (READ, FOLLOW_UP)]


def came_before(message: pb.TaskMessage, attempt: pb.Attempt) -> bool:
    """Whether the message was there when the attempt was dispatched."""
    return times.micros(message.create_time) < times.micros(attempt.dispatch_time)


def takes_follow_ups(task: pb.Task) -> bool:
    """Whether another task can carry the conversation on. None can for a step, or for a task on its own."""
    return bool(task.issue_id or task.chat_id) and task.source not in tasks.WORKFLOW_SOURCES


def needs_another_turn(task: pb.Task) -> bool:
    """Whether a task whose run has succeeded must run again, for a message that came too late for it."""
    is_late = any(not came_before(message, task.attempts[-1]) for message in unread(task))
    return is_late and not takes_follow_ups(task)


def has_just_ended(task: pb.Task, now: int) -> bool:
    """Whether a message to a finished task still becomes a follow-up."""
    is_recent = now - times.micros(task.end_time) <= JUST_ENDED
    return task.status == tasks.COMPLETED and is_recent and takes_follow_ups(task)


def progress(message: pb.TaskMessage) -> str:
    """How far a message has got, as a sentence for its sender."""
    return {
        WAITING: message.wait_message or "It waits.",
        DELIVERED: "The tool has it, and shows it to the agent at its next step.",
        READ: "The agent has read it.",
        FOLLOW_UP: f"The run had ended, so task {message.follow_up_task_id[:8]} follows it up.",
    }.get(message.state, "The task ended before its agent could read it.")
