"""Serves the internal RPCs, to holders of the services' own token alone."""

import hmac
from collections.abc import AsyncIterator

from taskyard.core.errors import Unauthenticated
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.auth import read_metadata
from taskyard.rpc.methods import methods_of
from taskyard.rpc.serving import Context, Handler, Route
from taskyard.task_store.api import tick
from taskyard.task_store.api.batches import Batches
from taskyard.task_store.db.database import Database
from taskyard.task_store.queue.runtimes.sync import Exchanges
from taskyard.task_store.settings import StoreSettings


def internal_routes(database: Database, settings: StoreSettings, batches: Batches) -> list[Route]:
    """A route for each method that only a scheduler may call."""

    def check_token(context: Context) -> None:
        secret = read_metadata(context.invocation_metadata())[0].encode()
        if not any(hmac.compare_digest(secret, known.encode()) for known in settings.service_token):
            raise Unauthenticated(
                "The task-store does not know this TASKYARD_SERVICE_TOKEN.", "BAD_SERVICE_TOKEN"
            )

    exchanges = Exchanges(database, settings.max_checkpoint_size)

    async def handle_sync(requests: AsyncIterator[bytes], context: Context) -> None:
        check_token(context)
        await exchanges.serve(
            (pb.SyncRequest.FromString(data) async for data in requests),
            lambda response: context.write(response.SerializeToString()),
        )

    async def handle_relay(requests: AsyncIterator[bytes], context: Context) -> None:
        check_token(context)
        await batches.serve(
            (pb.RelayRequest.FromString(data) async for data in requests),
            lambda response: context.write(response.SerializeToString()),
        )

    async def handle_tick(data: bytes, context: Context) -> bytes:
        check_token(context)
        return (await tick.tick(database, settings, pb.TickRequest.FromString(data))).SerializeToString()

    async def handle_judge(data: bytes, context: Context) -> bytes:
        check_token(context)
        return (await tick.judge(database, pb.JudgeRequest.FromString(data))).SerializeToString()

    handlers: dict[str, Handler] = {
        "Sync": handle_sync,
        "Relay": handle_relay,
        "Tick": handle_tick,
        "Judge": handle_judge,
    }
    return [Route(m, handlers[m.name]) for m in methods_of(pb.DESCRIPTOR.services_by_name["StoreService"])]
