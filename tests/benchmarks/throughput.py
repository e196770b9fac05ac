"""No-op tasks a second, and the time from a submission to its start.

One runtime has 20 slots. Twenty callers submit 2,000 tasks, one a call; the clock runs from the first call
until the store shows them all finished. Then 100 tasks are submitted to the idle system, one at a time.
Last, another 2,000 are submitted in batches of 100.
"""

import asyncio
import time

import psutil

from taskyard.v1 import task_pb2
from tests.benchmarks.bench import Caller, CpuMeter, percentile
from tests.benchmarks.noop import Noop

WARM_UP, MANY, FEW, PER_BATCH = 40, 2000, 100, 100


def measure(bench):
    return asyncio.run(_measure(bench, bench.scaled(MANY), bench.scaled(FEW)))


async def _measure(bench, many, few):
    workspace = bench.cluster().workspace()
    noop = Noop(workspace)
    services = bench.services(workspace.cluster)
    processes = {"client": psutil.Process(), "runtime": psutil.Process(noop.process.pid), **services}
    async with Caller(workspace) as caller:
        await noop.drain(caller, WARM_UP)
        meter, began = CpuMeter(processes), time.monotonic()
        await noop.drain(caller, many)
        elapsed, spent = time.monotonic() - began, meter.seconds()
        latencies = await noop.latencies(caller, few)
        meter, began = CpuMeter(processes), time.monotonic()
        await noop.drain(caller, many, PER_BATCH)
        batched_elapsed, batched_spent = time.monotonic() - began, meter.seconds()
    completed = workspace.tasks(statuses=[task_pb2.TASK_STATUS_COMPLETED], page_size=1000)
    assert len(completed) == WARM_UP + 2 * many + few
    return {
        "tasks_per_s": many / elapsed,
        "p50_ms": percentile(latencies, 50),
        "p99_ms": percentile(latencies, 99),
        "cpu_ms_per_task": sum(spent.values()) * 1000 / many,
        **{f"{name}_cpu_ms_per_task": seconds * 1000 / many for name, seconds in spent.items()},
        "batched_tasks_per_s": many / batched_elapsed,
        "batched_cpu_ms_per_task": sum(batched_spent.values()) * 1000 / many,
        **{f"{name}_mib": services[name].memory_info().rss / 2**20 for name in ("scheduler", "store")},
    }
