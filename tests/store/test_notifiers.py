"""Notifiers as records."""

import pytest
import yaml

from taskyard.client.documents import read_documents, write_documents
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.v1 import event_pb2
from tests.store.harness import OPERATOR, word

TEAM = {"name": "team", "url_secret": "NOTIFY_TEAM"}


def delivery(store):
    return store.GetNotifier(notifier="team").notifier.delivery


def report(store, **fields):
    store.ReportDelivery(OPERATOR, notifier="team", **fields)
    return delivery(store)


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"url_secret": ""}, "url_secret: give the name of a variable"),
        ({"url_secret": "slack://hunter22"}, "and not its value.$"),
        ({"url_secret": "taskyard_token"}, "one of Taskyard's own settings"),
        ({"signing_secret": "whsec_a+b="}, "signing_secret: give the name"),
        ({"events": ["questions"]}, "'questions' is not one of .*question"),
        ({"events": ["issue.done"]}, "is not one of .*issue.completed"),
        ({"digest": "25:00"}, "write it like 09:00"),
        ({"digest": "09:00", "timezone": "Paris"}, "IANA"),
        ({"digest": "09:00", "signing_secret": "NOTIFY_KEY"}, "so it has none"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(store, fields, sentence):
    with pytest.raises(InvalidArgument, match=sentence):
        store.CreateNotifier(OPERATOR, notifier=TEAM | fields)
    assert not store.ListSubscriptions().subscriptions


def test_it_keeps_the_events_that_it_asks_for_from_its_creation_to_its_deletion(store):
    store.file_issue()
    store.CreateNotifier(OPERATOR, notifier=TEAM)
    store.file_issue()
    assert delivery(store).pending_events == 0

    store.UpdateNotifier(OPERATOR, notifier={"id": "team", "events": ["Question, issue.*"]})

    [subscription] = store.ListSubscriptions().subscriptions
    assert subscription.kinds == [event_pb2.RECORD_KIND_ISSUE, event_pb2.RECORD_KIND_INBOX_ITEM]
    assert delivery(store).pending_events == 1
    with pytest.raises(FailedPrecondition, match="belongs to the notifier team"):
        store.DeleteSubscription(subscription=subscription.id)
    store.DeleteNotifier(OPERATOR, notifier="team")
    assert not store.ListSubscriptions().subscriptions


def test_failures_are_counted_until_a_success_and_only_changes_make_events(store):
    store.CreateNotifier(OPERATOR, notifier=TEAM)
    assert report(store, failure="No secret.", nothing_sent=True).failure == "No secret."
    assert not report(store, nothing_sent=True).HasField("success_time")

    first = report(store, failure="Down.")
    events = store.ListEvents().events
    again = report(store, failure="Down.")

    assert (again.failure_count, again.failure_time) == (2, first.failure_time)
    assert report(store, nothing_sent=True).failure == "Down."
    assert store.ListEvents().events == events
    mended = report(store)
    assert (mended.failure, mended.failure_count, mended.HasField("success_time")) == ("", 0, True)


def test_the_outcome_of_an_older_test_does_not_answer_a_newer_one(store):
    store.CreateNotifier(OPERATOR, notifier=TEAM)
    for _ in range(2):
        store.TestNotifier(OPERATOR, notifier="team")
    assert not report(store, test_number=1).test.done
    assert report(store, test_number=2, failure="Down.").test.failure == "Down."


def test_an_export_applies_unchanged_whatever_the_deliveries_did(store):
    given = TEAM | {"events": ["Chain-Stopped"], "digest": "9:00", "timezone": "europe/paris"}
    store.Apply(OPERATOR, documents=[{"notifier": given}])
    report(store, failure="Down.")

    exported = write_documents(store.ListNotifiers().notifiers)

    assert yaml.safe_load(exported) == TEAM | {
        "kind": "Notifier",
        "events": ["chain_stopped"],
        "digest": "09:00",
        "timezone": "Europe/Paris",
    }
    [result] = store.Apply(OPERATOR, documents=read_documents(exported.encode(), "export")).results
    assert (word(result, "outcome"), delivery(store).failure) == ("unchanged", "Down.")
