"""Decides when the store looks at what is due, and bears witness that heartbeats could be recorded."""

import asyncio
import contextlib
import time

from taskyard.core import times
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.scheduler.exchange import Exchange
from taskyard.scheduler.store import Store

_LONGEST_SLEEP_SECONDS = 60  # the store signals only what falls due sooner
_SWEEP_PAUSE_SECONDS = 0.2


class Clock:
    def __init__(self, store: Store, exchange: Exchange, timings: pb.Timings, sweep_seconds: float) -> None:
        self._store = store
        self._exchange = exchange
        self._timings = timings
        self._sweep_seconds = sweep_seconds
        self._witness: pb.Witness | None = None
        self._outages = 0
        self._tick_at = self._sweep_at = 0.0
        self._sooner = asyncio.Event()

    def due_in(self, seconds: float) -> None:
        if (moment := time.monotonic() + seconds) < self._tick_at:
            self._tick_at = moment
            self._sooner.set()

    def witness_outage(self) -> None:
        """Heartbeats may have been lost through our fault, so verdicts wait for another whole window."""
        self._witness = None
        self._outages += 1
        self.due_in(0)

    async def turn(self) -> None:
        """Sleep until something is due, and tick."""
        while (wait := min(self._tick_at, self._sweep_at) - time.monotonic()) > 0:
            self._sooner.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._sooner.wait(), wait)
        if self._exchange.is_stalled():  # a tick may reach another replica than the heartbeats do
            self.witness_outage()
        sweep, outages = time.monotonic() >= self._sweep_at, self._outages
        self._tick_at = time.monotonic() + _LONGEST_SLEEP_SECONDS
        response = await self._store.tick(
            pb.TickRequest(timings=self._timings, witness=self._witness, sweep=sweep)
        )
        if outages == self._outages:
            self._witness = response.witness
        self.due_in(times.micros(response.next_in) / times.SECOND)
        if sweep:
            self._sweep_at = time.monotonic() + (
                _SWEEP_PAUSE_SECONDS if response.sweep_unfinished else self._sweep_seconds
            )
            self._exchange.dispatch()
