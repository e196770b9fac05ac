"""How long after its time a scheduled task starts, with 10,000 autopilots stored.

Ten of them fire every minute, on the real clock, for three minutes. The others are due in half a year.
"""

import asyncio
from datetime import UTC, datetime

from taskyard.client import paged
from taskyard.v1 import autopilot_pb2
from taskyard.v1.autopilot_pb2_grpc import AutopilotServiceStub
from tests.benchmarks.bench import Caller, percentile
from tests.benchmarks.noop import AGENT, Noop

FIRING = [f"firing-{number}" for number in range(10)]


def _creation(name, cron):
    autopilot = {"name": name, "agent": AGENT, "prompt": "Do nothing.", "cron": cron}
    return autopilot_pb2.CreateAutopilotRequest(autopilot=autopilot)


async def _create(workspace, stored):
    month = (datetime.now(UTC).month + 5) % 12 + 1
    async with Caller(workspace) as caller:
        create = AutopilotServiceStub(caller.channel).CreateAutopilot
        idle = (_creation(f"idle-{n}", f"{n % 60} {n % 24} {n % 28 + 1} {month} *") for n in range(stored))
        await caller.call_all(create, idle)
        await caller.call_all(create, (_creation(name, "* * * * *") for name in FIRING))


def measure(bench):
    workspace = bench.cluster().workspace()
    noop = Noop(workspace)
    asyncio.run(_create(workspace, bench.scaled(10_000)))
    noop.wait_for(len(FIRING) * bench.scaled(3))
    starts, delays = noop.starts(), []
    for name in FIRING:
        request = autopilot_pb2.ListAutopilotRunsRequest(autopilot=name)
        for run in paged(workspace.client.autopilots.ListAutopilotRuns, request):
            delays.append(starts[run.task_id] * 1000 - run.scheduled_time.ToMilliseconds())
    return {"firings": len(delays), "late_p50_ms": percentile(delays, 50), "late_max_ms": max(delays)}
