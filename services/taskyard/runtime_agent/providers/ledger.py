"""Follows what a tool writes to its session.

Several tools print their usage only when they end, or never, but record it after each model request. Caps
need it then, and so does an attempt that is cut short.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, suppress

from taskyard.checkpoints.layouts import is_plain_name
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output

_POLL_SECONDS = 1


class Ledger(ABC):
    """Reads the record that a tool keeps of its session, while the tool writes it."""

    def __init__(self, job: Job, out: Output) -> None:
        self.job = job
        self.out = out
        self._earlier: set[Hashable] = {None}

    @abstractmethod
    def read(self, session_id: str) -> Iterator[Data]:
        """The records written since the last call. This runs on a thread."""

    @abstractmethod
    def key(self, record: Data) -> Hashable:
        """The record's identity, which stays the same if the tool writes it again. None to ignore it."""

    @abstractmethod
    def take(self, record: Data) -> None:
        """Write a record of this run to the output."""

    async def skip_earlier_runs(self) -> None:
        """Note the records that a resumed session already has, so that they are not counted again."""
        self._earlier.update(map(self.key, await self._news(self.job.session_id)))

    async def catch_up(self) -> None:
        """Write to the output what the tool has recorded since the last call."""
        for record in await self._news(self.out.session_id):
            self.out.host.note_activity()
            self.take(record)
        await self.out.flush()

    async def _news(self, session_id: str) -> list[Data]:
        def read_news() -> list[Data]:
            return [record for record in self.read(session_id) if self.key(record) not in self._earlier]

        with suppress(OSError):
            if is_plain_name(session_id):
                return await asyncio.to_thread(read_news)
        return []


@asynccontextmanager
async def following(ledger: Ledger | None) -> AsyncIterator[None]:
    """Read the ledger every second, and once more when the block ends, however it ends."""
    if ledger is None:
        yield
        return
    await ledger.skip_earlier_runs()
    over = asyncio.Event()

    async def poll() -> None:
        while not over.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), _POLL_SECONDS)
            await ledger.catch_up()

    polling = asyncio.create_task(poll())  # noqa: TID251 (it is awaited below)
    try:
        yield
    finally:
        over.set()
        await polling
        await ledger.catch_up()
