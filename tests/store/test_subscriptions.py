"""Durable subscriptions: the cursor, the lease, and what they keep from retention."""

import asyncio
from datetime import timedelta

import pytest

from taskyard.core import times
from taskyard.core.errors import Aborted, InvalidArgument
from tests.store.harness import word


@pytest.fixture(autouse=True)
def _subscribed(store):
    store.CreateSubscription(subscription={"name": "feed", "kinds": ["RECORD_KIND_ISSUE"]})


def pull(store, consumer="one", **fields):
    return store.PullEvents(subscription="feed", consumer=consumer, **fields)


def acknowledge(store, cursor, consumer="one", **fields):
    store.AcknowledgeEvents(subscription="feed", consumer=consumer, cursor=cursor, **fields)


def ids(batch):
    return [event.record_id for event in batch.events]


def test_an_event_comes_again_until_it_is_acknowledged(store):
    first, second = store.file_issue(), store.file_issue()
    store.agent("of-another-kind")
    batch = pull(store)
    assert ids(batch) == ids(pull(store)) == [first.id, second.id]
    assert store.GetSubscription(subscription="feed").subscription.pending_events == 2
    acknowledge(store, pull(store, max_events=1).cursor)
    assert ids(pull(store)) == [second.id]
    acknowledge(store, batch.cursor)
    acknowledge(store, batch.events[0].cursor)
    assert ids(pull(store)) == []
    with pytest.raises(InvalidArgument, match="not one that"):
        acknowledge(store, "ffffff_1")


def test_it_starts_now_unless_asked_for_the_oldest(store):
    store.CreateSubscription(subscription={"name": "new"})
    store.CreateSubscription(subscription={"name": "old"}, from_oldest=True)
    assert not store.PullEvents(subscription="new", consumer="one").events
    assert word(store.PullEvents(subscription="old", consumer="one").events[0], "kind") == "workspace"


def test_one_consumer_holds_it_until_its_lease_ends_or_is_released(store):
    issue = store.file_issue()
    batch = pull(store)
    store.skew += 20 * times.SECOND
    acknowledge(store, "")
    store.skew += 20 * times.SECOND
    standing_by = pull(store, "two")
    assert (standing_by.held_by, ids(standing_by)) == ("one", [])

    store.skew += 11 * times.SECOND
    assert ids(pull(store, "two")) == [issue.id]
    with pytest.raises(Aborted, match="no longer holds"):
        acknowledge(store, batch.cursor)
    acknowledge(store, "", "two", release=True)
    assert ids(pull(store)) == [issue.id]


def test_a_waiting_pull_is_woken_by_the_commit(store, monkeypatch):
    monkeypatch.setattr("taskyard.task_store.events.subscriptions.LOOK_AGAIN_SECONDS", 3600)
    fields = {"subscription": "feed", "consumer": "one", "wait": timedelta(seconds=30)}
    waiting = store.loop.create_task(store.call("PullEvents", fields | {"lease": timedelta(hours=1)}))
    while not store.GetSubscription(subscription="feed").subscription.consumer:
        assert not waiting.done()
    issue = store.file_issue()
    assert ids(store.loop.run_until_complete(asyncio.wait_for(waiting, 20))) == [issue.id]


def test_unacknowledged_events_outlive_retention_up_to_a_bound(store):
    done = store.file_issue()
    acknowledge(store, pull(store).cursor)
    waiting = store.file_issue()
    store.skew += 31 * times.DAY
    store.sweep()
    batch = pull(store)
    assert (ids(batch), batch.missed_events, store.history(done)) == ([waiting.id], False, [])

    later = store.file_issue()
    store.skew += 60 * times.DAY
    store.sweep()
    batch = pull(store)
    assert (ids(batch), batch.missed_events) == ([later.id], True)
    acknowledge(store, batch.cursor)
    assert not pull(store).missed_events
