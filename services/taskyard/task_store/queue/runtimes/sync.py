"""The schedulers' Sync calls on this replica, and dispatching to the runtimes behind them."""

import functools
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable

from taskyard.core import times
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.concurrency import first_to_end, together
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.news import EVERY_WORKSPACE, News
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import filling
from taskyard.task_store.queue.dispatch.order import AgentTurns
from taskyard.task_store.queue.runtimes.exchange import Exchange
from taskyard.task_store.queue.tables import PRESENCES
from taskyard.v1.runtime_stream_pb2 import AttachResponse


class Exchanges:
    """The open Sync calls. While there is one, a commit that makes work available also dispatches it."""

    def __init__(self, database: Database, max_checkpoint_bytes: int) -> None:
        self._database = database
        self._max_checkpoint_bytes = max_checkpoint_bytes
        self._open: dict[str, Exchange] = {}
        self._agent_turns: dict[str, AgentTurns] = defaultdict(AgentTurns)
        database.closing_write = self._dispatch_if_woken
        database.hub.on_news = self._on_news

    async def serve(
        self, requests: AsyncIterator[pb.SyncRequest], send: Callable[[pb.SyncResponse], Awaitable[None]]
    ) -> None:
        """Serve one Sync call until either side ends it."""
        exchange = Exchange(self._database, self._max_checkpoint_bytes)

        async def listen() -> None:
            async for request in requests:
                await exchange.apply(request)
                if request.dispatch:
                    await self._look_for_lost_work(exchange)
                exchange.send(pb.SyncResponse(answered=True))

        async def speak() -> None:
            async for response in exchange.responses():
                await send(response)

        self._open[exchange.id] = exchange
        try:
            await first_to_end(listen(), speak())
        finally:
            del self._open[exchange.id]

    async def _look_for_lost_work(self, exchange: Exchange) -> None:
        """Dispatch in case a wake-up between replicas was lost."""
        workspace_ids = set(exchange.workspace_ids.values())
        await together(*(self._database.write(each, Tx.wake_dispatch) for each in workspace_ids))

    def _on_news(self, news: News) -> None:
        if news.due_in is not None:
            for exchange in self._open.values():
                exchange.send(pb.SyncResponse(due_in=times.duration(news.due_in)))
        if news.work_in and not news.offered:
            self._look_for_work(news.work_in)

    def _look_for_work(self, where: str) -> None:
        """Dispatch work that another replica committed, or that one turn had no room for."""
        ours = {each for exchange in self._open.values() for each in exchange.workspace_ids.values()}
        for workspace_id in ours if where == EVERY_WORKSPACE else ours & {where}:
            self._database.write_unawaited(workspace_id, self._dispatch)

    def _dispatch_if_woken(self, tx: Tx) -> None:
        if tx.news.work_in and not tx.news.offered and tx.workspace_id != EVERY_WORKSPACE:
            self._dispatch(tx)

    def _dispatch(self, tx: Tx) -> None:
        exchanges = self._open.copy()  # This runs on a writer's thread, while calls open and close.

        def send(runtime_id: str, message: AttachResponse) -> None:
            present = tx[PRESENCES][runtime_id]
            exchanges[present.exchange_id].send_after_commit(tx, present.stream, message)

        if exchanges and filling.dispatch(tx, exchanges, send, self._agent_turns[tx.workspace_id]):
            tx.after_commit(functools.partial(self._look_for_work, tx.workspace_id))
        tx.news.offered = True
