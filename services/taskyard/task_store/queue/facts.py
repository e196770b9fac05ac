"""What the queue announces."""

from dataclasses import dataclass

from taskyard.core.placement import Wait
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.runtime_pb2 import Hold, Runtime
from taskyard.v1.task_pb2 import Task, TaskStatus
from taskyard.v1.work_pb2 import CheckResult


@dataclass(frozen=True)
class TaskStarted:
    """The tool of a task's live attempt has started."""

    task: Task


@dataclass(frozen=True)
class TaskEnded:
    """A task has completed, has failed for good, or was cancelled by a person.

    A failed task ends a second time if its lost attempt turns out to have succeeded.
    """

    task: Task
    previous_status: TaskStatus.ValueType


@dataclass(frozen=True)
class TaskWithdrawn:
    """A task's own source has cancelled it, and sees to the consequences itself."""

    task: Task


@dataclass(frozen=True)
class SessionKnown:
    """A task's tool has named its session."""

    task: Task


@dataclass(frozen=True)
class CheckRan:
    """The check of a task's live attempt has given a result. The task's outcome follows."""

    task: Task
    result: CheckResult


@dataclass(frozen=True)
class Spent:
    """A task has used more, or is being dispatched for the first time and so counts as one started task."""

    task: Task
    usage: Usage
    started_tasks: int


@dataclass(frozen=True)
class WentUnpriced:
    """A task's attempt has begun to use tokens whose cost is unknown. `model` is empty if nobody named it."""

    task: Task
    model: str


@dataclass(frozen=True)
class QuotaRanOut:
    """A provider on a runtime is held until a moment, after a task failed for want of quota."""

    task: Task
    runtime: Runtime
    provider: str
    until: int
    message: str


@dataclass(frozen=True)
class RuntimeHeld:
    """A tool has turned out not to work on a runtime. Further agents of that tool are not announced."""

    runtime: Runtime
    hold: Hold
    cause_id: str


@dataclass(frozen=True)
class RuntimeFaulted:
    """A runtime has begun to say that it cannot work at all."""

    runtime: Runtime
    cause_id: str


@dataclass(frozen=True)
class WorkStuck:
    """Something that a person must change has held up this task, and perhaps others, for long."""

    task: Task
    wait: Wait
    cause_id: str


@dataclass(frozen=True)
class CauseGone:
    """What one of the facts above announced is over. For a quota, the cause's ID is the runtime's."""

    cause_id: str


@dataclass(frozen=True)
class WorkExpiring:
    """The only copy of a task's work will be deleted at this moment."""

    task: Task
    moment: int


@dataclass(frozen=True)
class WorkExpired:
    """The checkpoint of which `WorkExpiring` warned has been deleted."""

    task: Task
