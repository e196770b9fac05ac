"""Firings that wait their turn, and autopilots' caps."""

import pytest

from taskyard.core import times
from taskyard.core.errors import InvalidArgument, ResourceExhausted
from tests.store.harness import word

QUEUE = {"overlap": "AUTOPILOT_OVERLAP_QUEUE"}
MODES = ["AUTOPILOT_MODE_ISSUE", "AUTOPILOT_MODE_RUN"]


def hooked(store, **fields):
    """Create an autopilot, and return a function that delivers to its webhook."""
    store.CreateAutopilot(autopilot={"name": "pilot", "agent": "coder", "prompt": "Look.", **fields})
    secret = store.SetWebhook(autopilot="pilot").secret

    def deliver(payload="x"):
        run = store.FireWebhook("", secret=secret, payload=payload.encode(), delivery_id=payload).run
        store.sync()
        return word(run)

    return deliver


def runs(store):
    store.tick()
    return [word(run) for run in store.ListAutopilotRuns(autopilot="pilot").runs][::-1]


@pytest.mark.parametrize("mode", MODES)
def test_deliveries_during_a_run_wait_in_order_with_their_payloads(store, runtime, mode):
    deliver = hooked(store, mode=mode, **QUEUE)
    assert [deliver(each) for each in ("alpha", "beta", "beta", "gamma")] == ["active", *["queued"] * 3]
    runtime.run.start().fail()
    assert deliver("delta") == "queued"
    for payload in ("beta", "gamma", "delta"):
        store.tick()
        assert payload in runtime.run.prompt
        runtime.run.complete()
    assert runs(store) == ["failed", *["completed"] * 3]


def test_a_pause_holds_the_queue_and_a_full_queue_refuses(store, runtime, cli, monkeypatch):
    monkeypatch.setattr("taskyard.task_store.autopilots.firing.MOST_QUEUED", 1)
    deliver = hooked(store, **QUEUE)
    deliver("one"), deliver("two")
    with pytest.raises(ResourceExhausted, match="firings waiting"):
        deliver("three")
    cli("autopilot pause pilot")
    runtime.run.complete()
    assert runs(store) == ["completed", "queued"]
    cli("autopilot resume pilot")
    assert runs(store) == ["completed", "active"]


def test_scheduled_times_do_not_pile_up(store, runtime):
    hooked(store, cron="* * * * *", **QUEUE)
    store.wait(4 * 60)
    assert runs(store)[:4] == ["active", "queued", "skipped", "skipped"]


def test_allow_overlap_and_overlap_replace_each_other(store, cli):
    deliver = hooked(store, allow_overlap=True)
    assert [deliver("one"), deliver("two")] == ["active", "active"]
    cli("autopilot update pilot --overlap queue")
    assert deliver("three") == "queued"
    cli("autopilot update pilot --allow-overlap")
    assert runs(store) == ["active"] * 3
    with pytest.raises(InvalidArgument, match=r"^overlap: "):
        store.UpdateAutopilot(autopilot={"id": "pilot", "allow_overlap": True, **QUEUE})


@pytest.mark.parametrize("mode", MODES)
def test_a_firing_is_stopped_at_its_cap(store, runtime, mode):
    hooked(store, mode=mode, firing_budget={"tokens": 10})()
    run = runtime.run.start().report(usage={"input_tokens": 11})
    assert "cap of 10 tokens" in run.task.failure_message
    assert runs(store) == ["failed"]


@pytest.mark.parametrize("cap", [{"tokens": 10}, {"tasks": 1}])
@pytest.mark.parametrize(("overlap", "tomorrow"), [({}, "skipped"), (QUEUE, "active")])
def test_a_daily_cap_holds_until_midnight(store, runtime, cap, overlap, tomorrow):
    store.skew += times.DAY - store.now % times.DAY + times.HOUR
    deliver = hooked(store, daily_budget=cap, **overlap)
    deliver("one")
    runtime.run.start().report(usage={"input_tokens": 11}).complete()
    deliver("two")
    assert runs(store)[1] != "active"
    assert "daily cap" in store.inbox("schedule_skipped")[0].message
    store.wait(24 * 3600)
    assert runs(store) == ["completed", tomorrow]
