"""Keeps callers who guess at webhooks from loading the store."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator

from taskyard.core.errors import NotFound, ResourceExhausted, Unauthenticated

REFUSALS_PER_MINUTE = 60


class FloodLimiter:
    """Counts refused deliveries by address. Each replica counts alone, and may forget at any time."""

    def __init__(self) -> None:
        self._window_start = time.monotonic()
        self._refusals: Counter[str] = Counter()
        self._proven: set[str] = set()

    @contextlib.contextmanager
    def admit(self, address: str, secret: str) -> Iterator[None]:
        """Refuse the delivery if its address has guessed too often; else note how the block ends."""
        if time.monotonic() - self._window_start > 60:
            self._window_start, self._refusals = time.monotonic(), Counter()
        # A webhook that has worked is not locked out by a guesser behind the same proxy.
        if self._refusals[address] >= REFUSALS_PER_MINUTE and secret not in self._proven:
            raise ResourceExhausted(
                "Too many deliveries from this address were refused; try again in a minute.",
                "TOO_MANY_REFUSALS",
            )
        try:
            yield
        except (NotFound, Unauthenticated):
            self._refusals[address] += 1
            self._proven.discard(secret)
            raise
        self._proven.add(secret)
