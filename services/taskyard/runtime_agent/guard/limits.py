"""Deciding when a program has had its time. `guard/__init__.py` lists the orders that set the limits."""

from collections.abc import Mapping
from typing import Any

from taskyard.runtime_agent.guard.descendants import Descendants
from taskyard.runtime_agent.system.lease import FOREVER, now

_SAMPLE_SECONDS = 0.5  # Listing the descendants reads every process on the machine, so it is done seldom.


class Limits:
    """Measures one program against the limits in `orders`, which may change while it runs."""

    def __init__(self, orders: Mapping[str, Any], descendants: Descendants) -> None:
        self._orders = orders
        self._descendants = descendants
        self._run_seconds = 0.0
        self._idle_seconds = 0.0
        self._sampled_at = 0.0  # on the clock of `_run_seconds`
        self._cpu_seconds: dict[int, float] | None = None

    def count(self, seconds: float) -> None:
        """Add a stretch of time in which the program was not frozen."""
        self._run_seconds += seconds
        stretch = self._run_seconds - self._sampled_at
        if "idle_seconds" in self._orders and stretch >= _SAMPLE_SECONDS:
            before, self._cpu_seconds = self._cpu_seconds, self._descendants.cpu_seconds()
            is_idle = before == self._cpu_seconds and not self._descendants.wait_for_disk()
            self._idle_seconds = self._idle_seconds + stretch if is_idle else 0.0
            self._sampled_at = self._run_seconds

    def exceeded(self) -> str:
        """Why the program must end, worded to follow its name; empty if it may go on."""
        orders = self._orders
        if self._run_seconds >= orders.get("seconds", FOREVER):
            return f"did not end within {orders['seconds']:g} seconds"
        if self._idle_seconds >= orders.get("idle_seconds", FOREVER):
            return f"made no progress for {orders['idle_seconds']:g} seconds"
        if "until" in orders and now() >= min(orders["until"], orders["lease"]):
            return "ran out of time after its attempt was stopped"
        return ""
