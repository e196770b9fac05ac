"""The scheduler's verdicts. The judge knows no time but the one in each tick."""

from datetime import timedelta

import pytest

from taskyard.core import times
from taskyard.core.leases import Window
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.scheduler.verdicts import Judge
from taskyard.v1 import task_pb2

TIMINGS = pb.Timings(heartbeat_interval=timedelta(seconds=15), offline_after=timedelta(seconds=45))
RUNNING, FAILED, RELEASED = (
    {"status": f"ATTEMPT_STATUS_{name}"} for name in ("RUNNING", "FAILED", "RELEASED")
)


def at(seconds):
    return times.timestamp(round((1000 + seconds) * times.SECOND))


def silent(lease_end=45, window=45, attempts=()):
    window = timedelta(seconds=window)
    return pb.LateRuntime(
        runtime_id="a", lease_end_time=at(lease_end), offline_after=window, attempts=attempts
    )


def first_verdict(judge, moments, **seen):
    """Tick at these moments, and return the first at which the judge gives a verdict, with that verdict."""
    for moment in moments:
        if request := judge.consider(pb.TickResponse(now_time=at(moment), **seen)).request:
            return moment, request
    return None, None


@pytest.mark.parametrize(
    ("lease_end", "window", "expected"),
    [(60, 45, 60), (200, 180, 200), (10, 45, 45), (10, 180, 180), (10, 6, 45)],
)
def test_a_runtime_is_offline_when_its_lease_has_ended_and_the_longer_window_was_witnessed(
    lease_end, window, expected
):
    moment, _ = first_verdict(Judge(TIMINGS), range(300), late_runtimes=[silent(lease_end, window)])
    assert moment == expected


@pytest.mark.parametrize(("gap", "expected"), [(20, 45), (21, 86), (-1, 64)])
def test_a_long_gap_between_ticks_or_a_step_back_of_the_clock_starts_a_new_window(gap, expected):
    moments = [*range(21), *range(20 + gap, 200)]
    assert first_verdict(Judge(TIMINGS), moments, late_runtimes=[silent()])[0] == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [({}, 60), ({50: 4}, 56), ({50: 15}, 95), ({48: 4, 50: 4}, 95), ({9: -15, 50: 15}, 95)],
)
def test_no_jump_of_the_clock_brings_a_verdict_before_the_tools_are_frozen(steps, expected):
    judge, lead = Judge(TIMINGS), 0
    for moment in range(200):
        lead += steps.get(moment, 0)
        tick = pb.TickResponse(now_time=at(moment + lead), late_runtimes=[silent(lease_end=60)])
        judge.compare_clocks(tick, moment * times.SECOND - 1000, moment * times.SECOND + 1000)
        if judge.consider(tick).request:
            break
    assert moment == expected


def test_an_outage_starts_a_new_window():
    judge = Judge(TIMINGS)
    assert first_verdict(judge, range(45), late_runtimes=[silent()]) == (None, None)
    judge.interrupt()
    assert first_verdict(judge, range(45, 200), late_runtimes=[silent()])[0] == 90


def test_the_judge_says_when_the_earliest_verdict_will_be_due():
    judge = Judge(TIMINGS)
    first_verdict(judge, range(100))
    seen = {"late_runtimes": [silent(lease_end=103)], "due_attempts": [{"deadline_time": at(101.5)}]}
    ruling = judge.consider(pb.TickResponse(now_time=at(100), **seen))
    assert (ruling.request, ruling.next_in) == (None, 1.5 * times.SECOND)


@pytest.mark.parametrize(
    ("task", "waits", "if_offline", "if_overdue"),
    [
        ({"attempts": [RUNNING]}, False, "REQUEUE", "REQUEUE"),
        ({"attempts": [RELEASED, RELEASED, RUNNING]}, False, "REQUEUE", "REQUEUE"),
        ({"attempts": [FAILED, RUNNING]}, False, "FAIL", "FAIL"),
        ({"attempts": [RUNNING], "autopilot_run_id": "firing"}, False, "FAIL", "FAIL"),
        ({"attempts": [RUNNING], "source": task_pb2.TASK_SOURCE_STEP}, False, "FAIL", "FAIL"),
        ({"attempts": [RUNNING]}, True, "WAIT", "REQUEUE"),
    ],
)
def test_each_verdict_says_what_becomes_of_the_task(task, waits, if_offline, if_overdue):
    attempt = pb.LiveAttempt(task=task, waits_offline=waits, deadline_time=at(45))
    seen = {"late_runtimes": [silent(attempts=[attempt])], "due_attempts": [attempt]}
    _, request = first_verdict(Judge(TIMINGS), range(100), **seen)
    sequels = [pb.Sequel.Name(each.sequel) for each in (*request.offline[0].attempts, *request.overdue)]
    assert sequels == [f"SEQUEL_{if_offline}", f"SEQUEL_{if_overdue}"]


def test_an_overdue_attempt_also_waits_for_a_witness_since_its_runtime_may_report_a_freeze():
    moment, _ = first_verdict(Judge(TIMINGS), range(100), due_attempts=[{"deadline_time": at(1)}])
    assert moment == 45


@pytest.mark.parametrize(("beat", "offline_after"), [(15, 45), (1, 2), (0.1, 60), (30, 60)])
def test_every_window_leaves_room_for_a_stall_and_for_the_freeze(beat, offline_after):
    window = Window(round(beat * times.SECOND), offline_after * times.SECOND)
    assert window.heartbeat_interval + window.longest_stall <= window.lease < window.offline_after
    assert 0 < window.tick_interval < window.longest_stall
