"""Both ends of the Relay call, joined by a real gRPC server on loopback."""

import asyncio
from types import SimpleNamespace

import grpc
import pytest

from taskyard.core.errors import NotFound, Unavailable
from taskyard.internal.v1.store_pb2_grpc import StoreServiceStub, add_StoreServiceServicer_to_server
from taskyard.rpc.concurrency import background
from taskyard.rpc.serving import Route
from taskyard.scheduler.batches import Batches
from taskyard.task_store.api import batches as store_side


class Scene:
    """The method `Echo` answers with its caller's token and its request, or does what the request says."""

    def __init__(self):
        self.arrived, self.go_on = asyncio.Event(), asyncio.Event()
        self.store = store_side.Batches([Route(SimpleNamespace(name="Echo", shape="unary_unary"), self.echo)])
        self.messages = 0

    async def echo(self, request, context):
        if request == b"wait":
            self.arrived.set()
            await self.go_on.wait()
        if error := {b"missing": NotFound, b"down": Unavailable}.get(request):
            raise error("It will not do.", "SOME_REASON")
        return dict(context.invocation_metadata())["authorization"].encode() + request

    async def Relay(self, requests, context):
        async def counted():
            async for request in requests:
                self.messages += 1
                yield request

        await self.store.serve(counted(), context.write)

    Sync = Tick = Judge = None

    def call(self, request, token="token:"):
        return asyncio.ensure_future(self.scheduler.call("Echo", [("authorization", token)], request))

    async def until_open(self, is_open=True):
        while self.scheduler.is_open != is_open:
            await asyncio.sleep(0.001)


def play(act):
    async def run():
        scene = Scene()
        scene.server = grpc.aio.server()
        add_StoreServiceServicer_to_server(scene, scene.server)
        port = scene.server.add_insecure_port("127.0.0.1:0")
        await scene.server.start()
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            scene.scheduler = Batches(SimpleNamespace(relay=StoreServiceStub(channel).Relay))
            async with background(scene.scheduler.run()):
                await scene.until_open()
                await act(scene)
        await scene.server.stop(None)

    asyncio.run(run())


def test_calls_share_a_message_and_each_keeps_its_own_token_answer_and_error():
    async def act(scene):
        slow, missing = scene.call(b"wait"), scene.call(b"missing")
        quick = [scene.call(b"hello", token) for token in ("ann:", "bob:")]
        assert await asyncio.gather(*quick) == [b"ann:hello", b"bob:hello"]
        with pytest.raises(NotFound, match="will not do") as refused:
            await missing
        assert (refused.value.reason, scene.messages, slow.done()) == ("SOME_REASON", 1, False)
        scene.go_on.set()
        assert await slow == b"token:wait"

    play(act)


def test_a_store_that_stops_answers_the_calls_that_it_has():
    async def act(scene):
        slow = scene.call(b"wait")
        await scene.arrived.wait()
        closing = asyncio.ensure_future(scene.store.close())
        await scene.until_open(False)
        scene.go_on.set()
        await closing
        assert await slow == b"token:wait"

    play(act)


def test_a_store_that_dies_leaves_its_callers_an_error_that_they_may_retry():
    async def act(scene):
        slow = scene.call(b"wait")
        await scene.arrived.wait()
        await scene.server.stop(None)
        with pytest.raises(Unavailable):
            await slow
        assert not scene.scheduler.is_open

    play(act)


def test_a_store_without_its_database_is_left_and_dialled_again():
    async def act(scene):
        with pytest.raises(Unavailable):
            await scene.call(b"down")
        assert not scene.scheduler.is_open
        await scene.until_open()
        assert await scene.call(b"back") == b"token:back"

    play(act)
