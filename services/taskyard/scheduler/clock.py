"""Decides when to tick, and takes the verdicts that follow from each tick to the store."""

import asyncio
import contextlib

from taskyard.core import times
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.scheduler.exchange import Exchange
from taskyard.scheduler.store import Store
from taskyard.scheduler.verdicts import Judge

_LONGEST_SLEEP_SECONDS = 60  # The store signals only what falls due sooner than this.
_SWEEP_PAUSE_SECONDS = 0.2
_AFTER_REFUSAL_SECONDS = 0.1  # A verdict that the store keeps passing over must not make the clock spin.
_LONGEST_RUSH_WINDOWS = 3  # Runtimes that never stop reconnecting must not put off all verdicts for good.


def _now() -> float:
    return asyncio.get_running_loop().time()


class Clock:
    """Ticks when something falls due, and often enough in between to notice a stall."""

    def __init__(self, store: Store, exchange: Exchange, timings: pb.Timings, sweep_seconds: float) -> None:
        self._store = store
        self._exchange = exchange
        self._timings = timings
        self._sweep_seconds = sweep_seconds
        self._judge = Judge(timings)
        self._outages = 0
        self._serving_since: float | None = None
        self._tick_at = self._sweep_at = 0.0
        self._sooner = asyncio.Event()

    def due_in(self, seconds: float) -> None:
        """Tick after this long, at the latest."""
        if (moment := _now() + seconds) < self._tick_at:
            self._tick_at = moment
            self._sooner.set()

    def note_outage(self) -> None:
        """Note that the store could not be used, so verdicts wait for another whole window."""
        self._judge.interrupt()
        self._outages += 1
        self._serving_since = None
        self.due_in(0)

    async def tick_when_due(self) -> None:
        """Sleep until something is due, tick, and have the verdicts committed."""
        while (wait := min(self._tick_at, self._sweep_at) - _now()) > 0:
            self._sooner.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._sooner.wait()
        # A tick may reach another replica than the heartbeats do, so its success says nothing about them.
        if self._exchange.is_stalled():
            self.note_outage()
        sweep, outages = _now() >= self._sweep_at, self._outages
        self._tick_at = _now() + _LONGEST_SLEEP_SECONDS
        asked = _now()
        response = await self._store.tick(pb.TickRequest(timings=self._timings, sweep=sweep))
        self._judge.compare_clocks(response, round(asked * times.SECOND), round(_now() * times.SECOND))
        self.due_in(times.micros(response.next_in) / times.SECOND)
        if sweep:
            self._sweep_at = _now() + (
                _SWEEP_PAUSE_SECONDS if response.sweep_unfinished else self._sweep_seconds
            )
            self._exchange.dispatch()
        if outages == self._outages:
            self._wait_for_rush()
            await self._rule(response)

    def _wait_for_rush(self) -> None:
        """After a start or an outage, a large fleet takes long to get in. Its window begins when it has."""
        if self._serving_since is None:
            self._serving_since = _now()
        longest = _LONGEST_RUSH_WINDOWS * times.micros(self._timings.offline_after) / times.SECOND
        if self._exchange.is_in_rush() and _now() - self._serving_since < longest:
            self._judge.interrupt()

    async def _rule(self, response: pb.TickResponse) -> None:
        ruling = self._judge.consider(response)
        if ruling.next_in is not None:
            self.due_in(ruling.next_in / times.SECOND)
        if ruling.request:
            # One tick tells of a limited number of runtimes and attempts, so more may be due.
            committed = (await self._store.judge(ruling.request)).committed
            self.due_in(0 if committed else _AFTER_REFUSAL_SECONDS)
