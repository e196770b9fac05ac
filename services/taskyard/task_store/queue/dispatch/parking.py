"""Takes tasks that a cap or another issue holds back off their routes, so that dispatch reads them only once.

A parked task is still queued, and only its `route` column is empty. Saving the task fills that in again.
"""

from collections.abc import Iterable

from sqlalchemy import ColumnElement

from taskyard.core import tasks as rules
from taskyard.task_store.db.tables import SET_ASIDE
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.v1.task_pb2 import Task

_PARKED = (TASKS.c.status == rules.QUEUED, TASKS.c.route.is_(None))


def park(tx: Tx, tasks: Iterable[Task]) -> None:
    """Hide queued tasks from dispatch."""
    tx[TASKS].clear_columns((task.id for task in tasks), ["route"])


def unpark(tx: Tx, workspace_id: str, *conditions: ColumnElement[bool]) -> None:
    """Have dispatch look again at the parked tasks that meet these conditions."""
    for task in tx[TASKS].where(TASKS.c.workspace_id == workspace_id, *_PARKED, *conditions):
        tx[TASKS].save(task)
        tx.wake_dispatch()


def set_aside_cause(tx: Tx, task: Task) -> str:
    """Why a queued task was set aside; empty unless it was, and dispatch still passes over it."""
    note = tx[SET_ASIDE].get(f"{TASKS.table.name}/{task.id}")
    return note.cause if note and tx[TASKS].exists(TASKS.c.id == task.id, *_PARKED) else ""
