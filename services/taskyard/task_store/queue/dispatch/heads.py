"""The first tasks of each route, kept in memory from one turn to the next.

Asking the database in every turn would cost three statements: one to write the turn's changes first, one for
the routes, and one for a route's tasks. So the answers are kept for as long as the records that were read,
and are brought up to date from the tasks that have been saved since.
"""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import bindparam, select, tuple_

from taskyard.core import times
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import routes
from taskyard.task_store.queue.tables import LINES, TASKS, route_column
from taskyard.v1.task_pb2 import Task

_TASKS_PER_QUERY = 60

_c = TASKS.c
_NEXT_ON_ROUTE = (
    select(_c.id, _c.body)
    .where(_c.workspace_id == bindparam("workspace_id"), _c.route == bindparam("route"))
    .where(
        tuple_(_c.rank, _c.created)
        > tuple_(bindparam("rank", type_=_c.rank.type), bindparam("created", type_=_c.created.type))
    )
    .order_by(_c.rank, _c.created)
    .limit(_TASKS_PER_QUERY)
)


class Place(NamedTuple):
    """Where a task stands on its route. The lowest goes first."""

    rank: int
    created: int
    task_id: str

    @classmethod
    def of(cls, task: Task) -> "Place":
        """The place of a task."""
        return cls(-task.priority, times.micros(task.create_time), task.id)


_BEFORE_ALL = Place(-(2**31), 0, "")


@dataclass
class _Head:
    """All of one route's tasks up to `known_until`, in order. If that is None, the route has no others."""

    known_until: Place | None
    places: list[Place] = field(default_factory=list)


class Heads:
    """The heads of all the routes in a turn's workspace. Get it with `Heads.of`."""

    def __init__(self, keys: list[str]) -> None:
        self._heads = {key: _Head(_BEFORE_ALL) for key in keys}
        self._listed: dict[str, tuple[_Head, Place]] = {}

    @classmethod
    def of(cls, tx: Tx) -> "Heads":
        """The heads as they are now. They do not follow later changes until this is called again."""
        heads, saved_ids = tx[TASKS].summary(lambda: cls(routes.in_use(tx, tx.workspace_id)))
        for task_id in saved_ids:
            heads._remove(task_id)
            if (task := tx[TASKS].get(task_id)) and (key := route_column(task)):
                heads._add(heads._heads.setdefault(key, _Head(None)), Place.of(task))
        heads._heads = {key: head for key, head in heads._heads.items() if head.places or head.known_until}
        return heads

    @property
    def keys(self) -> list[str]:
        """The routes that may have a task, as the column holds them."""
        return list(self._heads)

    def tasks(self, tx: Tx, key: str) -> Iterator[Task]:
        """Yield a route's tasks in order, reading more of them only when they are asked for."""
        head, given = self._heads[key], 0
        while given < len(head.places) or head.known_until:
            if given == len(head.places):
                self._read_more(tx, key, head)
                continue
            given += 1
            yield tx[TASKS][head.places[given - 1].task_id]

    def _read_more(self, tx: Tx, key: str, head: _Head) -> None:
        rank, created, _ = head.known_until or _BEFORE_ALL
        asked = {"workspace_id": tx.workspace_id, "route": key, "rank": rank, "created": created}
        found = tx[TASKS].select(_NEXT_ON_ROUTE, asked)
        tx[LINES].load(task.line_id for task in found)
        head.known_until = Place.of(found[-1]) if len(found) == _TASKS_PER_QUERY else None
        for task in found:
            head.places.append(place := Place.of(task))
            self._listed[task.id] = head, place

    def _add(self, head: _Head, place: Place) -> None:
        if not head.known_until or place <= head.known_until:
            bisect.insort(head.places, place)
            self._listed[place.task_id] = head, place

    def _remove(self, task_id: str) -> None:
        if listed := self._listed.pop(task_id, None):
            head, place = listed
            head.places.remove(place)
