"""What 1,000 idle runtimes cost one scheduler over five minutes, and whether any is called offline."""

import resource
import time

from taskyard.client import paged
from taskyard.v1 import event_pb2, runtime_pb2
from tests.benchmarks.bench import CpuMeter, percentile
from tests.benchmarks.noop import Noop


def measure(bench):
    runtimes, seconds = bench.scaled(1000), bench.scaled(300)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * runtimes), hard))  # children inherit it
    workspace = bench.cluster().workspace()
    began = time.monotonic()
    noop = Noop(workspace, runtimes=runtimes)
    connecting = time.monotonic() - began

    services = bench.services(workspace.cluster)
    meter, first_beats = CpuMeter(services), len(noop.beats())
    time.sleep(seconds)
    spent = meter.seconds()

    client = workspace.client
    listed = paged(client.runtimes.ListRuntimes, runtime_pb2.ListRuntimesRequest(page_size=1000))
    about_runtimes = {"kinds": [event_pb2.RECORD_KIND_RUNTIME]}
    events = paged(
        client.events.ListEvents, event_pb2.ListEventsRequest(filter=about_runtimes, page_size=1000)
    )
    return {
        "runtimes_online": sum(runtime.status == runtime_pb2.RUNTIME_STATUS_ONLINE for runtime in listed),
        "called_offline": sum(event.status == "RUNTIME_STATUS_OFFLINE" for event in events),
        "all_connected_s": connecting,
        "heartbeat_p99_ms": percentile(noop.beats()[first_beats:], 99) * 1000,
        **{f"{name}_percent_of_core": used * 100 / seconds for name, used in spent.items()},
        **{f"{name}_mib": services[name].memory_info().rss / 2**20 for name in ("scheduler", "store")},
    }
