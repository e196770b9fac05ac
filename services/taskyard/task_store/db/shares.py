"""Knows which workspaces are busy, so that a flood in one does not slow down the others.

One process does all the work of a store's turns, so even on PostgreSQL they compete. A workspace *gives way*
to one that has writes waiting and has lately used less than half as much time.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator

_MEMORY_SECONDS = 1  # Time that was used this long ago counts for about a third.
_BUSY_SECONDS = 0.1  # A workspace that has lately used less gives way to nobody.
_REMEMBERED_WORKSPACES = 10_000


class Shares:
    """The time that each workspace's turns have lately taken."""

    def __init__(self) -> None:
        self._used: dict[str, tuple[float, float]] = {}  # Seconds, and the moment that they were counted.
        self._writing: set[str] = set()
        self._one_finished = asyncio.Event()
        self.giving_way: set[str] = set()  # Writers' threads may read this, so it is replaced, never changed.

    @contextlib.contextmanager
    def writing(self, workspace_id: str) -> Iterator[None]:
        """Note that a workspace has writes waiting or under way during the block."""
        self._writing.add(workspace_id)
        self._compare()
        try:
            yield
        finally:
            self._writing.remove(workspace_id)
            self._compare()
            self._one_finished.set()

    def charge(self, workspace_id: str, seconds: float) -> None:
        """Count the time that a turn has taken."""
        if len(self._used) >= _REMEMBERED_WORKSPACES:
            self._used.clear()
        self._used[workspace_id] = self._lately(workspace_id) + seconds, time.monotonic()
        self._compare()

    async def give_way(self, workspace_id: str, longest: float) -> None:
        """Wait while quieter workspaces are writing, but no longer than so many seconds."""
        if workspace_id in self.giving_way:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(longest):
                    while workspace_id in self.giving_way:
                        self._one_finished.clear()
                        await self._one_finished.wait()

    def _lately(self, workspace_id: str) -> float:
        seconds, counted = self._used.get(workspace_id, (0, 0))
        return seconds * math.exp((counted - time.monotonic()) / _MEMORY_SECONDS)

    def _compare(self) -> None:
        used = {each: self._lately(each) for each in self._writing}
        too_much = max(2 * min(used.values(), default=0), _BUSY_SECONDS)
        self.giving_way = {each for each, seconds in used.items() if seconds > too_much}
