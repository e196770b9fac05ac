"""Finds the routes that a workspace's queued tasks are on."""

from sqlalchemy import bindparam, func, select

from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS

# A workspace's distinct routes are found by hopping along the index, however many tasks each has.
_lowest = select(func.min(TASKS.c.route).label("route")).where(
    TASKS.c.workspace_id == bindparam("workspace_id"), TASKS.c.route.is_not(None)
)
_hops = _lowest.cte("hops", recursive=True)
_hops = _hops.union_all(
    select(_lowest.where(TASKS.c.route > _hops.c.route).scalar_subquery()).where(_hops.c.route.is_not(None))
)
_ROUTES = select(_hops.c.route).where(_hops.c.route.is_not(None))


def in_use(tx: Tx, workspace_id: str) -> list[str]:
    """The routes that have a task, as the column holds them."""
    return [key for (key,) in tx[TASKS].rows(_ROUTES, {"workspace_id": workspace_id})]
