"""Dispatch and lists with 1,000,000 finished tasks stored and 100,000 queued for a provider that is absent.

The same store is measured before and after. The tasks are copies of two real ones, written straight to the
database, without events, logs or lines of work.
"""

import asyncio
import time

from taskyard.task_store.db.records import new_id
from taskyard.task_store.queue.tables import TASKS
from taskyard.v1 import task_pb2
from tests.benchmarks.bench import Caller, percentile
from tests.benchmarks.noop import AGENT, Noop

LISTS = {
    "list_all": task_pb2.ListTasksRequest(),
    "list_queued": task_pb2.ListTasksRequest(statuses=[task_pb2.TASK_STATUS_QUEUED]),
    "list_by_agent": task_pb2.ListTasksRequest(agent=AGENT),
}
PAGE = 50
ROWS_PER_COMMIT = 5000


def measure(bench):
    return asyncio.run(_measure(bench))


async def _measure(bench):
    workspace = bench.cluster().workspace()
    noop = Noop(workspace)
    workspace.create_agent("absent", provider="codex")
    async with Caller(workspace) as caller:
        await noop.drain(caller, PAGE)  # so that pages are full both times
        [finished, *_] = workspace.tasks()
        [queued, *_] = [workspace.submit("absent") for _ in range(PAGE)]
        before = await _milliseconds(noop, caller, bench.scaled(100))

        _multiply(workspace.cluster, finished.id, bench.scaled(1_000_000))
        _multiply(workspace.cluster, queued.id, bench.scaled(100_000))
        if workspace.cluster.database_url.startswith("postgres"):
            with workspace.cluster.transaction() as tx:  # as autovacuum would have by now
                tx.connection.exec_driver_sql("ANALYZE")
        after = await _milliseconds(noop, caller, bench.scaled(100))

    figures = {}
    for name in before:
        figures[f"{name}_empty_ms"], figures[f"{name}_full_ms"] = before[name], after[name]
        figures[f"{name}_ratio"] = after[name] / before[name]
    return figures


async def _milliseconds(noop, caller, count):
    """The median of each measure."""
    samples = {"dispatch": await noop.latencies(caller, count)}
    for name, request in LISTS.items():
        for _ in range(count):
            began = time.monotonic()
            page = noop.workspace.client.tasks.ListTasks(request)
            samples.setdefault(name, []).append((time.monotonic() - began) * 1000)
            assert len(page.tasks) == PAGE
    return {name: percentile(values, 50) for name, values in samples.items()}


def _multiply(cluster, task_id, count):
    with cluster.transaction() as tx:
        task = tx[TASKS][task_id]
    for done in range(0, count, ROWS_PER_COMMIT):
        with cluster.transaction() as tx:
            rows = []
            for _ in range(min(ROWS_PER_COMMIT, count - done)):
                task.id = task.line_id = new_id()
                task.create_time.FromMicroseconds(tx.stamp())
                rows.append(TASKS.row(task))
            tx.connection.execute(TASKS.table.insert(), rows)
