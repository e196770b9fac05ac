"""What this layer announces."""

from dataclasses import dataclass

from taskyard.v1.task_pb2 import Task


@dataclass(frozen=True)
class QuestionAnswered:
    """A person has answered a question that this task's agent asked."""

    asker: Task


@dataclass(frozen=True)
class QuestionDeleted:
    """A person has deleted a question that this task's agent asked, without answering it."""

    asker: Task
