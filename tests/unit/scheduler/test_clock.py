"""When a scheduler counts as a witness."""

import asyncio
from types import SimpleNamespace

from taskyard.internal.v1 import store_pb2 as pb
from taskyard.scheduler.clock import Clock


def test_ticks_bear_no_witness_while_heartbeats_are_stalled():
    stalls, witnessed = iter([False, False, True, False]), []

    async def tick(request):
        witnessed.append(request.HasField("witness"))
        return pb.TickResponse(witness={})

    exchange = SimpleNamespace(is_stalled=lambda: next(stalls), dispatch=lambda: None)
    clock = Clock(SimpleNamespace(tick=tick), exchange, pb.Timings(), sweep_seconds=60)
    for _ in range(4):
        asyncio.run(clock.turn())

    assert witnessed == [False, True, False, True]
