"""The schedulers' Sync calls on this replica, and dispatching to the runtimes behind them."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable

from taskyard.core import limits, times
from taskyard.core.errors import ResourceExhausted, Unavailable
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.news import News
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import uplinks
from taskyard.task_store.runtimes.dispatch import dispatch
from taskyard.v1.runtime_stream_pb2 import AttachResponse

_BYTES_PER_RESPONSE = 4 * limits.MIB


class _Exchange:
    """One call. What commits produce for it waits here, in their order."""

    def __init__(self) -> None:
        self.id = new_id()
        self.timings = pb.Timings()
        self.outbox: asyncio.Queue[pb.SyncResponse | None] = asyncio.Queue()

    def send_after_commit(self, tx: Tx, stream: int, message: AttachResponse) -> None:
        response = pb.SyncResponse(downlinks=[pb.Downlink(stream=stream, message=message)])
        tx.news.effects.append(functools.partial(self.outbox.put_nowait, response))

    async def responses(self) -> AsyncIterator[pb.SyncResponse]:
        """All that is waiting goes in one message."""
        while (response := await self.outbox.get()) is not None:
            size = response.ByteSize()
            while size < _BYTES_PER_RESPONSE and not self.outbox.empty():
                if (more := self.outbox.get_nowait()) is None:
                    return
                if more.HasField("due_in"):
                    yield more
                else:
                    size += more.ByteSize()
                    response.MergeFrom(more)
            yield response


class Exchanges:
    def __init__(self, database: Database, max_checkpoint_bytes: int) -> None:
        self._database = database
        self._max_checkpoint_bytes = max_checkpoint_bytes
        self._open: dict[str, _Exchange] = {}
        database.closing_write = self._dispatch_if_woken
        database.hub.on_news = self._on_news

    async def serve(
        self, requests: AsyncIterator[pb.SyncRequest], send: Callable[[pb.SyncResponse], Awaitable[None]]
    ) -> None:
        exchange = _Exchange()
        self._open[exchange.id] = exchange
        reading = asyncio.create_task(self._read(exchange, requests))
        reading.add_done_callback(lambda _: exchange.outbox.put_nowait(None))
        try:
            async for response in exchange.responses():
                await send(response)
            await reading
        finally:
            del self._open[exchange.id]
            reading.cancel()

    async def _read(self, exchange: _Exchange, requests: AsyncIterator[pb.SyncRequest]) -> None:
        async for request in requests:
            exchange.timings = request.timings
            await self._apply(exchange, request)
            exchange.outbox.put_nowait(pb.SyncResponse(answered=True))

    async def _apply(self, exchange: _Exchange, request: pb.SyncRequest) -> None:
        """Each uplink is a write of its own, so a bad one ends only its stream. They share a commit."""

        def prepare(tx: Tx) -> None:
            uplinks.read_ahead(tx, request.uplinks)
            if request.dispatch:
                tx.wake_dispatch()

        def receive(uplink: pb.Uplink, tx: Tx) -> None:
            tx.timings = request.timings
            for message in uplinks.receive(tx, exchange.id, uplink, self._max_checkpoint_bytes):
                exchange.send_after_commit(tx, uplink.stream, message)

        writes: list[Callable[[Tx], None]] = [
            prepare,
            *(functools.partial(receive, uplink) for uplink in request.uplinks),
        ]
        _, *errors = await asyncio.gather(*map(self._database.write, writes), return_exceptions=True)
        for uplink, error in zip(request.uplinks, errors, strict=True):
            if isinstance(error, Unavailable | ResourceExhausted):
                raise error
            if error:
                exchange.outbox.put_nowait(pb.SyncResponse(downlinks=[uplinks.refusal(uplink, error)]))

    def _on_news(self, news: News) -> None:
        if news.due_in is not None:
            for exchange in self._open.values():
                exchange.outbox.put_nowait(pb.SyncResponse(due_in=times.duration(news.due_in)))
        if news.work and not news.offered:
            self._look_for_work()

    def _look_for_work(self) -> None:
        """For work that another replica committed, or that one dispatch had no room for."""
        if self._open:
            self._database.write_unawaited(self._dispatch)

    def _dispatch_if_woken(self, tx: Tx) -> None:
        if tx.news.work and not tx.news.offered:
            self._dispatch(tx)

    def _dispatch(self, tx: Tx) -> None:
        exchanges = self._open.copy()  # this runs on the writer's thread

        def send(runtime_id: str, message: AttachResponse) -> None:
            link = tx.links[runtime_id]
            exchanges[link.exchange_id].send_after_commit(tx, link.stream, message)

        if exchanges and dispatch(tx, {key: exchange.timings for key, exchange in exchanges.items()}, send):
            tx.news.effects.append(self._look_for_work)
        tx.news.offered = True
