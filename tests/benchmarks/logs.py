"""200 running tasks that each log 50 lines a second, for 30 s, with 20 watchers.

No-op runtimes of 20 slots send each task's lines of 80 bytes every 100 ms, and beat every second. A line's
delay counts from when it fell due, so it includes that wait. A heartbeat is late after a whole interval.
"""

import asyncio
import math
import time

from taskyard.client import paged
from taskyard.core.limits import DEFAULT_RUNTIME_SLOTS
from taskyard.v1 import log_pb2
from taskyard.v1.log_pb2_grpc import LogServiceStub
from tests.benchmarks.bench import Caller, CpuMeter, percentile
from tests.benchmarks.noop import AGENT, Noop

RATE = 50
HEARTBEAT_SECONDS = 1


def measure(bench):
    return asyncio.run(_measure(bench, bench.scaled(200), bench.scaled(20), RATE * bench.scaled(30)))


async def _measure(bench, task_count, watchers, lines):
    workspace = bench.cluster(heartbeat_interval=f"{HEARTBEAT_SECONDS}s").workspace()
    runtimes = math.ceil(task_count / DEFAULT_RUNTIME_SLOTS)
    noop = Noop(workspace, "--lines", lines, "--rate", RATE, runtimes=runtimes)
    meter, began = CpuMeter(bench.services(workspace.cluster)), time.monotonic()
    async with Caller(workspace) as caller:
        tasks, watches = [], []
        for number in range(task_count):
            tasks.append((await asyncio.to_thread(workspace.submit, AGENT)).id)
            if number < watchers:
                watches.append(asyncio.create_task(_watch(caller, tasks[-1], lines)))
        delays = [delay for watched in await asyncio.gather(*watches) for delay in watched]
    noop.wait_for(task_count)
    elapsed, spent, beats = time.monotonic() - began, meter.seconds(), noop.beats()

    stored = 0
    for task in tasks:
        request = log_pb2.ListTaskLogRequest(task=task, page_size=10_000)
        stored += len({entry.text for entry in _lines(paged(workspace.client.logs.ListTaskLog, request))})
    return {
        "lines": task_count * lines,
        "lines_lost": task_count * lines - stored,
        "watcher_p50_ms": percentile(delays, 50) * 1000,
        "watcher_p99_ms": percentile(delays, 99) * 1000,
        "heartbeats_late": sum(seconds > HEARTBEAT_SECONDS for seconds in beats),
        "heartbeat_max_ms": max(beats) * 1000,
        **{f"{name}_percent_of_core": used * 100 / elapsed for name, used in spent.items()},
    }


def _lines(entries):
    return (entry for entry in entries if entry.kind == log_pb2.LOG_KIND_TEXT)


async def _watch(caller, task, lines):
    delays = []
    request = log_pb2.WatchTaskLogRequest(task=task)
    async for batch in LogServiceStub(caller.channel).WatchTaskLog(request, metadata=caller.metadata):
        now = time.time()
        for entry in _lines(batch.entries):
            number, due, _ = entry.text.split()
            assert int(number) == len(delays), "a watcher met a gap or a repeat"
            delays.append(now - float(due))
    assert len(delays) == lines, "a watch ended early"
    return delays
