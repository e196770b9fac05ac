"""When an attempt's next checkpoint is due."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

_REST_PER_SECOND_OF_PACKING = 20  # So packing takes under 5% of a core, however large the files are.


class Pace:
    """A checkpoint is due soon after the tool has done something, and at the latest after the interval."""

    def __init__(self, progress: asyncio.Event, delay_seconds: float) -> None:
        """`progress` is set whenever the tool has done something."""
        self._progress = progress
        self._delay_seconds = delay_seconds
        self._rested_at = 0.0

    async def until_due(self, interval_seconds: float) -> None:
        """Return when the next checkpoint should be taken."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(interval_seconds):
                await self._progress.wait()
                await asyncio.sleep(max(self._delay_seconds, self._rested_at - time.monotonic()))
        self._progress.clear()

    @contextlib.contextmanager
    def packing(self) -> Iterator[None]:
        """Time the block. The longer it takes, the longer the rest before the next."""
        began = time.monotonic()
        try:
            yield
        finally:
            ended = time.monotonic()
            self._rested_at = ended + (ended - began) * _REST_PER_SECOND_OF_PACKING
