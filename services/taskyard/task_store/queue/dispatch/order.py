"""The order in which queued tasks are offered a slot.

A higher priority always goes first. Within one priority, agents take turns: first the one with the fewest
attempts under way, and of those the one that has waited longest for a start. Each agent's tasks go by age.
"""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator

from taskyard.task_store.queue.dispatch.heads import Place
from taskyard.v1.task_pb2 import Task


class AgentTurns:
    """Remembers in which order one workspace's agents last had a task started.

    Only this replica knows it, and a restart forgets it, which at worst gives one agent two turns in a row.
    """

    def __init__(self) -> None:
        self._starts = itertools.count(1)
        self._last_start: dict[str, int] = {}

    def note_start(self, agent: str) -> None:
        """Send an agent to the back of the line."""
        self._last_start[agent] = next(self._starts)

    def in_order(self, routes: Iterable[Iterator[Task]], load: Callable[[str], int]) -> Iterator[Task]:
        """Merge the tasks of several routes. `load` gives an agent's attempts, and rises as tasks start."""

        def standing(task: Task) -> tuple[int, int, int, Place]:
            return -task.priority, load(task.agent), self._last_start.get(task.agent, 0), Place.of(task)

        line = [(standing(task), task, route) for route in routes if (task := next(route, None))]
        heapq.heapify(line)
        while line:
            noted, task, route = line[0]
            # An agent's standing only gets worse during a pass, so it is enough to check the first in line.
            if len(line) > 1 and (present := standing(task)) != noted:
                heapq.heapreplace(line, (present, task, route))
                continue
            yield task
            if following := next(route, None):
                heapq.heapreplace(line, (standing(following), following, route))
            else:
                heapq.heappop(line)
