"""Submit to start in a quiet workspace, while another is flooded and while it is idle.

Each workspace has one runtime with 20 slots. The quiet one gets 200 tasks, 50 to 150 ms apart, once with the
other idle, and once for each flood. A flood is 20 callers in a process of their own, which submit no-op tasks
as fast as the calls return: first one a call, then in batches of 100.
"""

import asyncio
import itertools
import sys
from pathlib import Path
from types import SimpleNamespace

from taskyard.v1 import task_pb2
from taskyard.v1.task_pb2_grpc import TaskServiceStub
from tests.benchmarks.bench import Caller, percentile
from tests.benchmarks.noop import AGENT, Noop
from tests.benchmarks.throughput import PER_BATCH, WARM_UP
from tests.support.waiting import eventually


def measure(bench):
    return asyncio.run(_measure(bench, bench.scaled(200)))


async def _measure(bench, few):
    cluster = bench.cluster(calls_per_second=100_000)  # The rate limit would end the flood.
    quiet, flooded = Noop(cluster.workspace()), Noop(cluster.workspace())
    async with Caller(quiet.workspace) as caller:
        await quiet.drain(caller, WARM_UP)
        latencies = {"idle": await quiet.latencies(caller, few)}
        for name, per_call in {"flooded": 1, "flooded_by_batches": PER_BATCH}.items():
            argv = [sys.executable, "-m", __name__, cluster.address, flooded.workspace.token, per_call]
            flood = cluster.spawn(name, argv, ready="flooding", cwd=Path(__file__).parents[2])
            eventually(flooded.starts)
            latencies[name] = await quiet.latencies(caller, few)
            assert flood.running, flood.log
            flood.kill()
    figures = {
        f"{name}_p{rank}_ms": percentile(found, rank)
        for name, found in latencies.items()
        for rank in (50, 99)
    }
    ratios = {
        f"{name}_p99_against_idle": figures[f"{name}_p99_ms"] / figures["idle_p99_ms"]
        for name in list(latencies)[1:]
    }
    return figures | ratios | {"tasks_started_in_the_floods": len(flooded.starts())}


async def _flood(address, token, per_call):
    request = task_pb2.SubmitTaskRequest(agent=AGENT, prompt="One of a flood")
    async with Caller(SimpleNamespace(cluster=SimpleNamespace(address=address), token=token)) as caller:
        stub = TaskServiceStub(caller.channel)
        print("flooding", flush=True)
        if per_call == "1":
            await caller.call_all(stub.SubmitTask, itertools.repeat(request))
        else:
            batch = task_pb2.BatchCreateTasksRequest(requests=[request] * int(per_call))
            await caller.call_all(stub.BatchCreateTasks, itertools.repeat(batch))


if __name__ == "__main__":
    asyncio.run(_flood(*sys.argv[1:]))
