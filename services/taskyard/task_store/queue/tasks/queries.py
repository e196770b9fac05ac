"""The ways to find tasks."""

from taskyard.core import tasks as rules
from taskyard.task_store.calls import lookup
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.task_pb2 import Attempt, Task


def find_task(tx: Tx, workspace_id: str, typed: str) -> Task:
    """The task that a user means by an ID or the start of one."""
    if found := lookup.by_prefix(tx[TASKS], workspace_id, typed):
        return found
    raise lookup.not_found("task", typed)


def open_tasks(tx: Tx, **columns: str) -> list[Task]:
    """The unfinished tasks whose columns have these values, oldest first."""
    matches = (TASKS.c[column] == value for column, value in columns.items())
    return tx[TASKS].where(TASKS.c.status.in_(rules.OPEN), *matches, order=[TASKS.c.created])


def attempt_on(tx: Tx, workspace_id: str, runtime_id: str, ref: AttemptRef) -> tuple[Task, Attempt] | None:
    """A task and its attempt, if that ran on this runtime. A runtime speaks for no other attempts."""
    task = tx[TASKS].get(ref.task_id) if ref.task_id.isalnum() else None
    if not task or task.workspace_id != workspace_id or not 1 <= ref.number <= len(task.attempts):
        return None
    attempt = task.attempts[ref.number - 1]
    return (task, attempt) if attempt.runtime_id == runtime_id else None
