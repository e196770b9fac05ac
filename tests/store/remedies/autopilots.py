"""Autopilots that skip their firings, or cannot start them."""

from taskyard.core.remedies import Remedy
from tests.store.harness import word
from tests.store.remedies import scenario


def create(store, **fields):
    store.CreateAutopilot(autopilot={"name": "pilot", "agent": "reviewer", "prompt": "Look.", **fields})


def fire(store):
    return word(store.TriggerAutopilot(autopilot="pilot").run)


@scenario(Remedy.QUEUE_FIRINGS)
def skipped_firings(store, cli):
    create(store)
    assert [fire(store) for _ in range(4)][-1] == "skipped"
    yield cli("inbox list")
    assert (fire(store), store.inbox()) == ("queued", [])


@scenario(Remedy.OVERLAP_FIRINGS)
def schedule_that_outruns_its_queue(store, cli):
    create(store, cron="* * * * *", overlap="AUTOPILOT_OVERLAP_QUEUE")
    store.wait(5 * 60)
    yield cli("inbox list")
    assert (fire(store), store.inbox()) == ("active", [])


@scenario(Remedy.RAISE_AUTOPILOT_CAP)
def autopilot_at_its_cap(store, cli):
    create(store, allow_overlap=True, daily_budget={"tasks": 1})
    assert [fire(store), fire(store)] == ["active", "skipped"]
    yield cli("inbox list")
    assert (fire(store), store.inbox()) == ("active", [])


@scenario(Remedy.SET_AUTOPILOT_AGENT)
def autopilot_without_its_agent(store, cli):
    create(store)
    store.DeleteAgent(agent="reviewer")
    assert fire(store) == "failed"
    yield cli("inbox list")
    assert (fire(store), store.inbox()) == ("active", [])


@scenario(Remedy.SET_AUTOPILOT_REPO)
def autopilot_without_its_repository(store, cli):
    store.CreateRepository(repository={"name": "app", "url": "https://example.com/old.git"})
    create(store, repositories=[{"name": "app"}])
    store.DeleteRepository(repository="app")
    assert fire(store) == "failed"
    yield cli("inbox list")
    assert (fire(store), store.inbox()) == ("active", [])
