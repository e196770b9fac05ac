"""Keeps callers who guess at webhooks or at sign-ins from loading the store."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterator

from starlette.requests import Request

from taskyard.core.errors import NotFound, ResourceExhausted, Unauthenticated

REFUSALS_PER_MINUTE = 60


def address_of(request: Request) -> str:
    """The caller's address; behind a trusted proxy, the one that the proxy names."""
    return request.client.host if request.client else ""


class FloodLimiter:
    """Counts refusals by address. Each replica counts alone, and may forget at any time."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._window_start = time.monotonic()
        self._refusals: Counter[str] = Counter()
        self._proven: set[str] = set()

    @contextlib.contextmanager
    def admit(self, address: str, secret: str = "") -> Iterator[None]:
        """Refuse an address that has guessed too often; else note how the block ends."""
        if time.monotonic() - self._window_start > 60:
            self._window_start, self._refusals = time.monotonic(), Counter()
        # A webhook that has worked is not locked out by a guesser behind the same proxy.
        if self._refusals[address] >= REFUSALS_PER_MINUTE and secret not in self._proven:
            wait = max(self._window_start + 60 - time.monotonic(), 1)
            raise ResourceExhausted(
                f"Too many {self._what} from this address were refused; try again in {math.ceil(wait)} s.",
                "TOO_MANY_REFUSALS",
                retry_after=wait,
            )
        try:
            yield
        except (NotFound, Unauthenticated):
            self._refusals[address] += 1
            self._proven.discard(secret)
            raise
        if secret:
            self._proven.add(secret)
