"""What the store tells Prometheus. Counters are each replica's own; gauges describe the whole database."""

from collections import Counter as Tally
from collections.abc import Iterable

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from taskyard.core import tasks, times
from taskyard.core.errors import TaskyardError
from taskyard.task_store.access.tables import AGENTS, WORKSPACES
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import RUNTIMES, TASKS

ATTEMPTS = Counter("taskyard_attempts", "Attempts that ended.", ["status", "reason"])
DISPATCH_DELAY = Histogram(
    "taskyard_dispatch_delay_seconds",
    "Time from entering the queue to being dispatched.",
    buckets=(0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600),
)

_GAUGES = {
    "taskyard_queue_depth": ("Queued tasks.", "provider"),
    "taskyard_queue_oldest_seconds": ("The age of the oldest queued task.", "provider"),
    "taskyard_active_tasks": ("Dispatched and running tasks.", "provider"),
    "taskyard_runtimes": ("Runtimes.", "status"),
}


class Gauges(Collector):
    """Measures the queue at each scrape."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def describe(self) -> Iterable[Metric]:
        return []  # Without this, registering the collector would query the database.

    def collect(self) -> Iterable[Metric]:
        try:
            values = self._database.read_now(_measure)
        except TaskyardError:
            return []  # The counters are still worth a scrape.
        families = {
            name: GaugeMetricFamily(name, text, labels=["workspace", label])
            for name, (text, label) in _GAUGES.items()
        }
        for (name, *labels), value in values.items():
            families[name].add_metric(labels, value)
        return families.values()


def _measure(tx: Tx) -> Tally[tuple[str, str, str]]:
    values: Tally[tuple[str, str, str]] = Tally()
    for workspace in tx[WORKSPACES].by():
        providers = {folded(agent.name): agent.provider for agent in tx[AGENTS].by(workspace_id=workspace.id)}
        for provider in providers.values():
            values.update(
                {(name, workspace.name, provider): 0 for name in _GAUGES if name != "taskyard_runtimes"}
            )
        c = TASKS.c
        open_tasks = select(c.agent, c.status, func.count(), func.min(c.created)).group_by(c.agent, c.status)
        for agent, status, count, oldest in tx[TASKS].rows(
            open_tasks.where(c.workspace_id == workspace.id, c.status.in_(tasks.OPEN))
        ):
            labels = (workspace.name, providers.get(agent, ""))
            values[
                "taskyard_queue_depth" if status == tasks.QUEUED else "taskyard_active_tasks", *labels
            ] += count
            if status == tasks.QUEUED:
                key = ("taskyard_queue_oldest_seconds", *labels)
                values[key] = max(values[key], (tx.now - oldest) // times.SECOND)
        online = tx[RUNTIMES].count(RUNTIMES.c.online_in == workspace.id)
        known = tx[RUNTIMES].count(RUNTIMES.c.workspace_id == workspace.id)
        values["taskyard_runtimes", workspace.name, "online"] = online
        values["taskyard_runtimes", workspace.name, "offline"] = known - online
    return values
