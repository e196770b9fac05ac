"""All that the queue needs from the layers above it: a `Source` for each kind of work, and `Admission`."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, false

from taskyard.core import prompts
from taskyard.core.placement import Wait
from taskyard.internal.v1.records_pb2 import WorkLine
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.attachment_pb2 import Attachment
from taskyard.v1.common_pb2 import Action
from taskyard.v1.runtime_stream_pb2 import Foundation
from taskyard.v1.task_pb2 import Attempt, Task
from taskyard.v1.workspace_pb2 import Workspace


@dataclass(frozen=True)
class Terms:
    """How a task is to be run, beyond its agent's settings."""

    check: str = ""  # A command that must pass on the final commit.
    max_fixes: int = 0  # How often a failing check sends the task back to its agent.
    timeout: int = 0  # If set, this replaces the agent's run timeout.
    publishes: bool = True  # Whether its branch may be pushed, where a repository asks for that.
    merge_only: bool = False
    review_only: bool = False


class Source:
    """Where some tasks come from. The methods as they stand here describe a task that is on its own.

    To add a source of work, subclass this, queue tasks with `lifecycle.queue`, listen for `TaskEnded`, and
    name both in `api/wiring.py`.
    """

    def owns(self, task: Task) -> bool:
        """Whether the task is one of this source's. The first source to say so has it."""
        return False

    def prompt(self, tx: Tx, task: Task) -> str:
        """Everything that a fresh session must be told."""
        return task.prompt

    def resume_prompt(self, tx: Tx, task: Task, line: WorkLine) -> str:
        """What the session of the task's line of work has not been told yet."""
        return prompts.resume_prompt(
            prompts.Brief(task),
            prompts.Thread(),
            interrupted=was_interrupted(task),
            knows_task=began_session(task, line) is not None,
            knows_subject=True,
        )

    def attachments(self, tx: Tx, task: Task) -> list[Attachment]:
        """The files that the task's agent gets beside its prompt."""
        return []

    def builds_on(self, tx: Tx, task: Task) -> list[str]:
        """The IDs of the tasks on other lines of work whose files the task starts from."""
        return []

    def complete_inputs(self, tx: Tx, task: Task, given: list[str]) -> list[str]:
        """The IDs of all the tasks whose files it starts from, given its own line's and `builds_on`."""
        return given

    def foundations(self, tx: Tx, task: Task, inputs: list[str]) -> list[Foundation]:
        """The work of other issues that a task with these inputs is built on. Its diff leaves that out."""
        return []

    def terms(self, tx: Tx, task: Task) -> Terms:
        """How the task is to be run."""
        return Terms()

    def held_back(self, tx: Tx, task: Task) -> Wait | None:
        """Why this source lets no attempt at a queued task begin. It must `parking.unpark` it afterwards."""
        return None

    def reached_cap(self, tx: Tx, task: Task) -> str:
        """The sentence that names a cap of this source's which the task has reached, if any.

        Dispatch parks such a task, so the source must call `parking.unpark` when the cap is raised.
        """
        return ""

    def cap_remedy(self, tx: Tx, task: Task) -> Action | None:
        """How to raise the cap that `reached_cap` has named."""
        return None

    def caps_money(self, tx: Tx, task: Task) -> bool:
        """Whether this source holds the task under a cap on money, reached or not."""
        return False

    def has_asked(self, tx: Tx, task: Task) -> bool:
        """Whether the task's agent ended its turn to hear from a person, so that no check is due yet."""
        return False

    def is_only_copy(self, tx: Tx, task: Task) -> bool:
        """Whether the task's checkpoint is the only copy of work that people should be warned of losing."""
        return False

    def needs_checkpoints(self) -> ColumnElement[bool]:
        """The condition, on a finished task's row and its upload's, under which the checkpoint is kept."""
        return false()


class Admission:
    """An extension that keeps a workspace's new issues from beginning."""

    def wait_of_new_issues(self, tx: Tx, workspace: Workspace) -> Wait | None:
        """What holds every task that would begin an issue. Dispatch then skips their routes unread."""
        raise NotImplementedError


_ON_ITS_OWN = Source()


def source_of(tx: Tx, task: Task) -> Source:
    """The source that a task comes from."""
    return next((source for source in tx.extensions(Source) if source.owns(task)), _ON_ITS_OWN)


def was_interrupted(task: Task) -> bool:
    """Whether an earlier attempt at the task had started its tool."""
    return any(attempt.HasField("start_time") for attempt in task.attempts)


def began_session(task: Task, line: WorkLine) -> Attempt | None:
    """The task's attempt that began its line's session, which therefore holds the task's whole prompt."""
    return next((a for a in task.attempts if a.session_id == line.session_id and not a.resumed), None)
