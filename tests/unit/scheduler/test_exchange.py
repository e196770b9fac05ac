"""The scheduler's end of the Sync call, against a real gRPC server on loopback."""

import asyncio
from types import SimpleNamespace

import grpc
import pytest

from taskyard.core.errors import Unavailable
from taskyard.internal.v1.store_pb2 import Timings
from taskyard.internal.v1.store_pb2_grpc import StoreServiceStub, add_StoreServiceServicer_to_server
from taskyard.scheduler.exchange import Exchange


class SilentStore:
    """It takes the call, and never answers."""

    def __init__(self):
        self.called = asyncio.Event()

    async def Sync(self, requests, context):
        self.called.set()
        await asyncio.Event().wait()

    Relay = Tick = Judge = None


def test_a_call_that_grpc_cancels_is_an_outage_and_does_not_end_the_scheduler():
    async def run():
        store, server = SilentStore(), grpc.aio.server()
        add_StoreServiceServicer_to_server(store, server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            call = StoreServiceStub(channel).Sync()
            exchange = Exchange(SimpleNamespace(sync=lambda: call), Timings(), print)
            running = asyncio.create_task(exchange.run())
            await store.called.wait()
            call.cancel()  # gRPC does this itself when a write times out, as after a freeze.
            await asyncio.wait([running])
        await server.stop(None)
        return running

    running = asyncio.run(run())

    assert not running.cancelled()
    with pytest.raises(Unavailable, match="No answer came from the task-store in time"):
        running.result()
