"""Serves the internal RPCs, to holders of the services' own token alone."""

import hmac

from taskyard.core import times
from taskyard.core.errors import Unauthenticated
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.auth import read_metadata
from taskyard.rpc.methods import methods_of
from taskyard.rpc.serving import Context, Route
from taskyard.task_store.db.database import Database
from taskyard.task_store.runtimes.sync import sync
from taskyard.task_store.settings import StoreSettings
from taskyard.task_store.tick import tick


def internal_routes(database: Database, settings: StoreSettings) -> list[Route]:
    def check_token(context: Context) -> None:
        secret = read_metadata(context.invocation_metadata())[0].encode()
        if not any(hmac.compare_digest(secret, known.encode()) for known in settings.service_token):
            raise Unauthenticated(
                "The task-store does not know this TASKYARD_SERVICE_TOKEN.", "BAD_SERVICE_TOKEN"
            )

    async def handle_sync(data: bytes, context: Context) -> bytes:
        check_token(context)
        return (
            await sync(database, pb.SyncRequest.FromString(data), settings.max_checkpoint_size)
        ).SerializeToString()

    async def handle_tick(data: bytes, context: Context) -> bytes:
        check_token(context)
        return (await tick(database, settings, pb.TickRequest.FromString(data))).SerializeToString()

    async def handle_signals(data: bytes, context: Context) -> None:
        check_token(context)
        exchange_id = pb.WatchSignalsRequest.FromString(data).exchange_id
        with database.hub.signals() as signals:
            # The first stands for all that was missed.
            await context.write(
                pb.WatchSignalsResponse(work=True, due_in=times.duration(0)).SerializeToString()
            )
            while True:
                batch = [await signals.get(), *(signals.get_nowait() for _ in range(signals.qsize()))]
                due = [news.due_in for news in batch if news.due_in is not None]
                signal = pb.WatchSignalsResponse(
                    work=any(news.work and news.dispatched_for != exchange_id for news in batch),
                    due_in=times.duration(min(due)) if due else None,
                )
                if signal.work or due:
                    await context.write(signal.SerializeToString())

    handlers = {"Sync": handle_sync, "Tick": handle_tick, "WatchSignals": handle_signals}
    return [Route(m, handlers[m.name]) for m in methods_of(pb.DESCRIPTOR.services_by_name["StoreService"])]
