"""The store keeps the lease that it promised, and commits only verdicts whose facts still hold."""

from datetime import timedelta

import pytest

from taskyard.core import times
from taskyard.internal.v1 import store_pb2
from taskyard.scheduler.verdicts import Judge
from tests.store.harness import SECONDS, SERVICE, TIMINGS, word


def timings(offline_after):
    spans = SECONDS | {"offline_after": offline_after}
    return store_pb2.Timings(**{name: timedelta(seconds=value) for name, value in spans.items()})


def status(store, runtime):
    return word(store.GetRuntime(runtime=runtime.id).runtime)


def test_no_verdict_comes_before_the_lease_that_another_scheduler_promised(store):
    store.timings = timings(offline_after=180)
    patient = store.runtime("a")
    task = store.submit()
    patient.run.start()
    store.timings = TIMINGS
    other = store.runtime("b")

    patient.silent = True
    store.wait(165)
    assert (status(store, patient), word(store.task(task)), other.runs) == ("online", "running", [])
    store.wait(30)
    assert (status(store, patient), other.run.attempt.number) == ("offline", 2)


def test_moving_to_a_scheduler_with_a_shorter_window_does_not_shorten_a_lease(store):
    store.tick()
    store.timings = timings(offline_after=180)
    runtime = store.runtime()
    store.timings = TIMINGS
    runtime.connect()

    runtime.silent = True
    store.wait(165)
    assert status(store, runtime) == "online"
    store.wait(30)
    assert status(store, runtime) == "offline"


def test_the_store_refuses_a_verdict_that_comes_too_soon(store, runtime):
    store.skew += 30 * times.SECOND
    tick = store.Tick(SERVICE, timings=TIMINGS)
    [late] = tick.late_runtimes
    verdict = {"workspace_id": late.workspace_id, "runtime_id": runtime.id, "heard_time": late.heard_time}
    request = store_pb2.JudgeRequest(timings=TIMINGS, witness={"last_time": tick.now_time}, offline=[verdict])
    assert (store.propose(request), status(store, runtime)) == (0, "online")


def verdicts_after(store, seconds):
    """What a scheduler that has been a witness all this time would propose now."""
    judge, request = Judge(TIMINGS), None
    for _ in range(0, seconds + 1, 15):
        request = judge.consider(store.Tick(SERVICE, timings=TIMINGS)).request
        store.skew += 15 * times.SECOND
    store.skew -= 15 * times.SECOND
    return request


@pytest.mark.parametrize("meanwhile", ["nothing", "heartbeat", "cancel", "stall"])
def test_an_offline_verdict_is_committed_only_if_its_facts_still_hold(store, runtime, meanwhile):
    task = store.submit()
    runtime.run.start()
    request = verdicts_after(store, 60)
    assert [each.sequel for each in request.offline[0].attempts] == [store_pb2.SEQUEL_REQUEUE]
    if meanwhile == "heartbeat":
        runtime.beat()
    elif meanwhile == "cancel":
        store.CancelTask(task=task.id)
    elif meanwhile == "stall":
        store.skew += 25 * times.SECOND

    holds = meanwhile == "nothing"
    assert store.propose(request) == holds
    assert status(store, runtime) == ("offline" if holds else "online")
    assert (word(store.task(task)) == "queued") == holds


def test_the_store_does_what_the_scheduler_decided(store, runtime):
    task = store.submit()
    request = verdicts_after(store, 60)
    request.offline[0].attempts[0].sequel = store_pb2.SEQUEL_FAIL
    store.propose(request)
    assert word(store.task(task)) == "failed"


def test_an_attempt_whose_deadline_has_moved_is_not_overdue(store, runtime):
    store.agent("coder", run_timeout=timedelta(seconds=50))
    task = store.submit()
    runtime.run.start()
    request = verdicts_after(store, 60)
    request.ClearField("offline")
    runtime.run.frozen = 40
    runtime.beat()
    assert (len(request.overdue), store.propose(request), word(store.task(task))) == (1, 0, "running")
