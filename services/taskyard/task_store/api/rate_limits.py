"""Keeps one token from crowding out the others. Each replica counts alone, on its event loop."""

import asyncio
import math
import time
import weakref

from taskyard.core.errors import ResourceExhausted
from taskyard.task_store.access.callers import digest
from taskyard.task_store.db.dialects import READERS

_BURST_SECONDS = 60
_REMEMBERED_TOKENS = 50_000


class RateLimits:
    """Lets each token make a minute's calls at once, and after that so many a second."""

    def __init__(self, calls_per_second: float) -> None:
        self._rate = calls_per_second
        # For each token, the moment by which its calls so far would have been made at the allowed rate.
        self._paid_until: dict[str, float] = {}
        self._reading: weakref.WeakValueDictionary[str, asyncio.Semaphore] = weakref.WeakValueDictionary()

    def admit(self, secret: str) -> None:
        """Count a call, or refuse it with the time to wait. Calls without a token are not counted."""
        if not secret:
            return
        key, now = digest(secret), time.monotonic()
        paid_until = max(self._paid_until.get(key, now), now) + 1 / self._rate
        if (wait := paid_until - now - _BURST_SECONDS) > 0:
            raise ResourceExhausted(
                f"This token is past its limit of {self._rate:g} calls a second; wait {math.ceil(wait)} s.",
                "TOO_MANY_CALLS",
                retry_after=wait,
            )
        if len(self._paid_until) >= _REMEMBERED_TOKENS:
            self._paid_until.clear()
        self._paid_until[key] = paid_until

    def place_to_read(self, secret: str) -> asyncio.Semaphore:
        """What a read must hold. One token gets half of the readers, so its backlog delays only itself."""
        return self._reading.setdefault(digest(secret), asyncio.Semaphore(READERS // 2))
