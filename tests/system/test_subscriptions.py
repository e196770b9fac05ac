"""The SDK's consumer of a subscription, against the real services."""

import pytest

from taskyard.v1.event_pb2 import RECORD_KIND_ISSUE
from taskyard.v1.subscription_pb2 import GetSubscriptionRequest
from tests.support.waiting import eventually


def subscribe(workspace, **options):
    return workspace.client.subscribe("feed", kinds=[RECORD_KIND_ISSUE], **options)


def test_an_event_whose_handling_failed_goes_to_the_next_consumer(workspace):
    def crash_on(issue, events):
        for event in events:
            if event.record_id == issue.id:
                raise RuntimeError("The handler crashed.")

    consumer = subscribe(workspace)
    _, second = workspace.create_issue(), workspace.create_issue()
    with pytest.raises(RuntimeError, match="crashed"), consumer as events:
        crash_on(second, events)
    with subscribe(workspace) as events:
        assert next(iter(events)).record_id == second.id


def test_the_lease_is_renewed_while_an_event_is_handled(workspace):
    def stored():
        request = GetSubscriptionRequest(subscription="feed")
        return workspace.client.subscriptions.GetSubscription(request).subscription

    with subscribe(workspace, lease=3) as consumer:
        consumer.pull(wait=0)
        first_end = stored().lease_end_time.ToMicroseconds()
        renewed = eventually(stored, lambda now: now.lease_end_time.ToMicroseconds() > first_end)
        assert renewed.consumer == consumer.name
    assert not stored().consumer
