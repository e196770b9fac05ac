"""What comments need to know of the record that they are on. Chats provide it here, and issues above."""

from abc import ABC, abstractmethod

from taskyard.task_store.db.transaction import Tx
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.common_pb2 import Action
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task, TaskSource


class Thread(ABC):
    """The comments on one issue or in one chat."""

    record: Issue | Chat
    field: str  # The field in which comments and tasks name the record.

    @property
    def id(self) -> str:
        """The ID of the issue or the chat."""
        return self.record.id

    @property
    def workspace_id(self) -> str:
        """Its workspace."""
        return self.record.workspace_id

    @property
    def closed_because(self) -> str:
        """Why no agent can be woken here; empty if they can."""
        return ""

    @abstractmethod
    def hearers(self, is_for_others: bool) -> list[str]:
        """The agents that a person's message wakes, given whether it mentions or answers anyone."""

    @abstractmethod
    def new_task(self, agent: str, source: TaskSource.ValueType, comment: Comment) -> Task:
        """A task, not yet queued, in which an agent responds to a comment."""

    def starts_afresh(self, tx: Tx, task: Task) -> bool:
        """Whether such a task begins a new line of work, though its agent has worked here before."""
        return False


class ThreadKind(ABC):
    """An extension for a kind of record that has a thread."""

    noun: str  # The field in which requests name such a record.

    @abstractmethod
    def find(self, tx: Tx, workspace_id: str, typed: str) -> Thread:
        """The thread of the record that a user means."""

    @abstractmethod
    def of(self, tx: Tx, record: Task | Comment) -> Thread | None:
        """The thread that a task or a comment belongs to, if it is of this kind."""

    def reached_cap(self, tx: Tx, task: Task) -> str:
        """The sentence that names the reached cap of such a record, if the task counts against one."""
        return ""

    def cap_remedy(self, tx: Tx, task: Task) -> Action | None:
        """How to raise the cap that `reached_cap` has named."""
        return None


def thread_of(tx: Tx, record: Task | Comment) -> Thread | None:
    """The thread that a task or a comment belongs to, if any."""
    return next(filter(None, (kind.of(tx, record) for kind in tx.extensions(ThreadKind))), None)
