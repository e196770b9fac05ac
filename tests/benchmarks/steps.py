"""The time from a step's completion to the next one's start, and the cost of a step at 100 and 1,000 nodes.

Steps are no-ops, so the time between two starts in a chain is that delay. The cost is the services' CPU time,
for a chain and for a fan, in which all nodes but the first and the last may run side by side.
"""

import itertools

from taskyard.v1 import issue_pb2, workflow_pb2
from tests.benchmarks.bench import CpuMeter, percentile
from tests.benchmarks.noop import AGENT, Noop


def _chain(names):
    return list(itertools.pairwise(names))


def _fan(names):
    first, *middle, last = names
    return [edge for name in middle for edge in ((first, name), (name, last))]


def _run(noop, services, shape, size):
    """The CPU milliseconds of a step, and the times at which the steps started."""
    workspace, earlier = noop.workspace, len(noop.starts())
    names = [f"node-{number}" for number in range(size)]
    workflow = {
        "name": f"after-{earlier}",
        "max_parallel": 20,
        "nodes": [{"id": name, "agent": AGENT} for name in names],
        "edges": [{"source": source, "target": target} for source, target in shape(names)],
    }
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    meter = CpuMeter(services)
    request = issue_pb2.CreateIssueRequest(
        issue={"title": "Run it", "workflow": workflow["name"]}, start=True
    )
    issue = workspace.client.issues.CreateIssue(request).issue
    noop.wait_for(earlier + size)
    cost = sum(meter.seconds().values()) * 1000 / size
    assert workspace.settled(issue.id).status == issue_pb2.ISSUE_STATUS_COMPLETED
    return cost, list(noop.starts().values())[earlier:]


def measure(bench):
    workspace = bench.cluster().workspace()
    noop, services = Noop(workspace), bench.services(workspace.cluster)
    small, large = (max(3, bench.scaled(size)) for size in (100, 1000))
    _run(noop, services, _chain, 10)  # to warm up

    figures = {}
    for name, shape in {"fan": _fan, "chain": _chain}.items():
        small_cost, _ = _run(noop, services, shape, small)
        large_cost, starts = _run(noop, services, shape, large)
        figures[f"{name}_{small}_cpu_ms_per_step"] = small_cost
        figures[f"{name}_{large}_cpu_ms_per_step"] = large_cost
        figures[f"{name}_cost_ratio"] = large_cost / small_cost
    delays = [(later - sooner) * 1000 for sooner, later in itertools.pairwise(starts)]  # of the long chain
    return {"dispatch_p50_ms": percentile(delays, 50), "dispatch_p99_ms": percentile(delays, 99), **figures}
