"""All that issues need from workflows, which are a layer above them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from taskyard.task_store.db.transaction import Tx
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task


class Driver(ABC):
    """The extension that drives the issues which have a workflow and no assignee."""

    @abstractmethod
    def stored_name(self, tx: Tx, issue: Issue) -> str:
        """The name of the issue's workflow as the workflow spells it; empty if there is none such."""

    @abstractmethod
    def start(self, tx: Tx, issue: Issue) -> None:
        """Plan the issue's steps, and start those that are ready."""

    @abstractmethod
    def rerun(self, tx: Tx, issue: Issue, replaced: Task) -> Task | None:
        """Do one of the workflow's tasks again in a fresh session, and return the new task, if any."""

    @abstractmethod
    def request_changes(self, tx: Tx, issue: Issue, nodes: Sequence[str], feedback: str) -> None:
        """Send these steps back with feedback, or all steps if none is named."""

    @abstractmethod
    def waits_for_retry(self, tx: Tx, issue: Issue) -> bool:
        """Whether one of the issue's steps will be retried by the clock."""

    @abstractmethod
    def resume(self, tx: Tx, issue: Issue) -> None:
        """Run the steps that have stopped again, each in its own session and files."""

    @abstractmethod
    def cancel(self, tx: Tx, issue: Issue, why: str) -> None:
        """Cancel all that is under way or due, and stop the issue until a person resumes it."""

    @abstractmethod
    def take(self, tx: Tx, issue: Issue, task_id: str) -> None:
        """Have the work of a task outside the workflow merged with that of the last steps."""

    @abstractmethod
    def at_gates(self, tx: Tx, workspace_id: str, limit: int) -> list[Issue]:
        """Up to `limit` issues in progress that have a step which waits for a person."""

    @abstractmethod
    def unfinished_tasks(self, tx: Tx, issue: Issue) -> list[Task]:
        """The task with the latest files of each step that has begun, if that task has not completed."""


def driver(tx: Tx) -> Driver:
    """The one driver."""
    return tx.extensions(Driver)[0]
