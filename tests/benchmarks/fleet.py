"""What 10,000 idle runtimes cost one scheduler, and whether any is called offline, also after its restart.

Each runtime has a connection of its own, and dials again with the pauses of a real one. They idle for 45 s.
Then the scheduler is killed and started again. The run ends when all are back and the offline window has
passed, so that the new scheduler has had its chance to judge. Last, a few tasks are timed to their start.
"""

import asyncio
import resource
import time

import psutil

from taskyard.client import paged
from taskyard.v1 import event_pb2, runtime_pb2
from tests.benchmarks.bench import Caller, CpuMeter, percentile
from tests.benchmarks.noop import LONGEST_WAIT, Noop
from tests.support.waiting import eventually

PAST_THE_WINDOW = 50


def measure(bench):
    runtimes, seconds = bench.scaled(10_000), max(bench.scaled(45), 15)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, runtimes + 1000), hard))  # Children inherit it.
    workspace = bench.cluster().workspace()
    began = time.monotonic()
    noop = Noop(workspace, "--redial", runtimes=runtimes)
    figures = {"all_connected_s": time.monotonic() - began}
    figures |= _idle(bench, noop, seconds) | _restart(bench, noop, runtimes)

    client = workspace.client
    listed = paged(client.runtimes.ListRuntimes, runtime_pb2.ListRuntimesRequest(page_size=1000))
    about_runtimes = {"kinds": [event_pb2.RECORD_KIND_RUNTIME]}
    events = paged(
        client.events.ListEvents, event_pb2.ListEventsRequest(filter=about_runtimes, page_size=1000)
    )
    return figures | {
        "runtimes_online": sum(runtime.status == runtime_pb2.RUNTIME_STATUS_ONLINE for runtime in listed),
        "called_offline": sum(event.status == "RUNTIME_STATUS_OFFLINE" for event in events),
        "submit_to_start_p50_ms": percentile(asyncio.run(_latencies(noop)), 50),
    }


def _idle(bench, noop, seconds):
    services = bench.services(noop.workspace.cluster)
    meter, first_beats, first_streams = CpuMeter(services), len(noop.beats()), len(noop.streams())
    time.sleep(seconds)
    return {
        **{f"{name}_percent_of_core": used * 100 / seconds for name, used in meter.seconds().items()},
        **{f"{name}_mib": services[name].memory_info().rss / 2**20 for name in ("scheduler", "store")},
        "heartbeat_p99_ms": percentile(noop.beats()[first_beats:], 99) * 1000,
        "redials_while_idle": len(noop.streams()) - first_streams,
    }


def _restart(bench, noop, runtimes):
    cluster, earlier, killed = noop.workspace.cluster, len(noop.streams()), time.monotonic()
    cluster.scheduler.restart()
    serving = time.monotonic()
    meter = CpuMeter(bench.services(cluster) | {"runtimes": psutil.Process(noop.process.pid)})

    def count_back():
        time.sleep(0.5)  # Counting is costly, and the machine is busy enough.
        return len(set(noop.streams()[earlier:]))

    eventually(count_back, lambda count: count == runtimes, timeout=LONGEST_WAIT)
    figures = {"all_back_s": time.monotonic() - killed}
    figures |= {f"{name}_cpu_s_to_return": used for name, used in meter.seconds().items()}
    time.sleep(max(serving + PAST_THE_WINDOW - time.monotonic(), 0))
    return figures


async def _latencies(noop):
    async with Caller(noop.workspace) as caller:
        return await noop.latencies(caller, 10)
