"""The store's requests for a checkpoint, which come when somebody wants the files as they are now."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

from taskyard.runtime_agent.reports.spool import Spool
from taskyard.v1.runtime_stream_pb2 import CheckpointNow, Report, Saved


class CheckpointRequests:
    """Keeps the latest request until it is met. One checkpoint meets all that came before it was begun."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._latest = CheckpointNow()
        self._pending = asyncio.Event()

    def add(self, request: CheckpointNow) -> None:
        """Note a request."""
        self._latest = request
        self._pending.set()

    async def serve(self, save: Callable[[], Awaitable[object]]) -> NoReturn:
        """Meet each request by calling `save`, until cancelled. One that is cut short stays pending."""
        while True:
            await self._pending.wait()
            request = self._latest
            await save()
            self._spool.add(Report(saved=Saved(request_time=request.request_time)))
            if self._latest is request:
                self._pending.clear()
