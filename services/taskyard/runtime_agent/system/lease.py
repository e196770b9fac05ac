"""An attempt's right to run, and its own time, which stands still while it is frozen."""

import math
import sys
import time

if sys.platform == "linux":
    _CLOCK = time.CLOCK_BOOTTIME
else:
    _CLOCK = time.CLOCK_MONOTONIC  # On macOS this clock runs on during sleep.

FOREVER = math.inf


def now() -> float:
    """Seconds on a clock that all processes share, and that runs on while the machine sleeps."""
    return time.clock_gettime(_CLOCK)


class Lease:
    """The time, on the clock of `now`, until which an attempt may run."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self._began = self._renewed = now()
        self._began_awake = time.monotonic()
        self._frozen_before = 0.0

    @property
    def lapsed(self) -> bool:
        """Whether the deadline has passed, so that the attempt's processes are frozen."""
        return now() >= self.deadline

    def renew(self, deadline: float) -> None:
        """Move the deadline on, never back: the store honours the latest expiry that it has promised."""
        self._frozen_before, self._renewed = self.frozen(), now()
        self.deadline = max(self.deadline, deadline)

    def frozen(self) -> float:
        """Seconds spent without a lease. An attempt that needs none stands still only in sleep."""
        if self.deadline == FOREVER:
            return max(0.0, round((now() - self._began) - (time.monotonic() - self._began_awake), 1))
        return self._frozen_before + max(0.0, now() - max(self.deadline, self._renewed))

    def active(self) -> float:
        """Seconds in which the attempt could run."""
        return now() - self._began - self.frozen()
