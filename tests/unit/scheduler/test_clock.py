"""When the scheduler ticks, sweeps and proposes verdicts, on an event loop whose time jumps ahead."""

import asyncio
import contextlib
import selectors
from datetime import timedelta

import pytest

from taskyard.core import times
from taskyard.core.errors import Unavailable
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.scheduler.clock import Clock

TIMINGS = pb.Timings(heartbeat_interval=timedelta(seconds=15), offline_after=timedelta(seconds=45))


class JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(0)


def now():
    return round(asyncio.get_running_loop().time(), 3)


def moment(seconds):
    return times.timestamp(round((1000 + seconds) * times.SECOND))


class Scene:
    """Plays the store and the exchange. It has one runtime, whose lease ends at `lease_end`."""

    def __init__(self, lease_end=10**6, stalled=range(0), down=range(0), unfinished_sweeps=0, commits=True):
        self.lease_end, self.stalled, self.down = lease_end, stalled, down
        self.unfinished_sweeps, self.commits = unfinished_sweeps, commits
        self.ticks, self.sweeps, self.verdicts, self.dispatches = [], [], [], []

    rush = range(0)

    def is_in_rush(self):
        return int(now()) in self.rush

    def is_stalled(self):
        return int(now()) in self.stalled

    def dispatch(self):
        self.dispatches.append(now())

    async def tick(self, request):
        await asyncio.sleep(0.001 if self.is_stalled() else 0)
        if int(now()) in self.down:
            await asyncio.sleep(1)
            raise Unavailable("The store is down.")
        self.ticks.append(now())
        response = pb.TickResponse(now_time=moment(now()), next_in=timedelta(seconds=5))
        if request.sweep:
            self.sweeps.append(now())
            response.sweep_unfinished = len(self.sweeps) <= self.unfinished_sweeps
        if now() > self.lease_end - 30 and not (self.verdicts and self.commits):
            response.late_runtimes.add(lease_end_time=moment(self.lease_end))
        return response

    async def judge(self, request):
        self.verdicts.append(now())
        return pb.JudgeResponse(committed=int(self.commits))

    def play(self, seconds, meanwhile=lambda clock: None):
        async def run():
            clock = Clock(self, self, TIMINGS, sweep_seconds=30)
            meanwhile(clock)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while True:
                        try:
                            await clock.tick_when_due()
                        except Unavailable:
                            clock.note_outage()

        selector = JumpingSelector()
        with contextlib.closing(asyncio.SelectorEventLoop(selector)) as loop:
            loop.time = lambda: selector.now
            loop.run_until_complete(run())
        return self


def test_it_ticks_when_the_store_asks_and_sweeps_and_dispatches_at_its_own_interval():
    scene = Scene().play(62)
    assert scene.ticks == list(range(0, 61, 5))
    assert scene.sweeps == scene.dispatches == [0, 30, 60]


def test_an_unfinished_sweep_goes_on_after_a_short_pause():
    assert Scene(unfinished_sweeps=2).play(31).sweeps == [0, 0.2, 0.4, 30.4]


def test_a_signal_from_the_store_brings_a_tick_forward():
    scene = Scene().play(4, lambda clock: asyncio.get_running_loop().call_later(1, clock.due_in, 1.5))
    assert scene.ticks == [0, 2.5]


def test_the_verdict_comes_at_the_very_end_of_the_lease():
    assert Scene(lease_end=72.5).play(100).verdicts == [72.5]


def test_after_a_start_every_runtime_has_a_whole_window():
    assert Scene(lease_end=0).play(100).verdicts == [45]


@pytest.mark.parametrize(
    ("rush", "lease_end", "verdict"),
    [(range(61), 0, 60 + 45), (range(999), 0, 130 + 45), (range(140, 999), 160, 160)],
)
def test_after_a_start_the_window_begins_when_the_rush_of_runtimes_ends_or_has_lasted_too_long(
    rush, lease_end, verdict
):
    scene = Scene(lease_end)
    scene.rush = rush
    assert scene.play(200).verdicts == [verdict]


def test_after_an_outage_of_the_store_every_runtime_has_a_whole_window():
    assert Scene(lease_end=60, down=range(50, 58)).play(200).verdicts == [58 + 45]


def test_ticks_bear_no_witness_while_heartbeats_are_stalled():
    [verdict] = Scene(lease_end=60, stalled=range(50, 70)).play(200).verdicts
    assert 65 + 45 <= verdict <= 71 + 45


def test_a_verdict_that_the_store_passes_over_is_tried_again_without_spinning():
    assert Scene(lease_end=50, commits=False).play(50.25).verdicts == [50, 50.1, 50.2]
