"""Notifiers: the records that say where the connector sends what. Each owns a subscription."""

from collections.abc import Iterator

from taskyard.core import notifiers, standings, times
from taskyard.task_store.access import people
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events import subscriptions
from taskyard.task_store.events.tables import NOTIFIERS, SUBSCRIPTIONS
from taskyard.v1 import notifier_pb2 as pb
from taskyard.v1.common_pb2 import Standing
from taskyard.v1.subscription_pb2 import Subscription


def _prepare(tx: Tx, notifier: pb.Notifier) -> None:
    notifiers.tidy(notifier)
    if notifier.person:
        notifier.person = people.CATALOG.find(tx, notifier.workspace_id, notifier.person).name
    # The subscription begins in this commit, so nothing is missed while no connector runs.
    notifier.delivery.subscription = notifier.delivery.subscription or f"notifier-{new_id()}"
    subscription = Subscription(
        name=notifier.delivery.subscription,
        description=f"Keeps the events of the notifier {notifier.name}.",
        kinds=notifiers.record_kinds(notifier.events),
    )
    subscriptions.CATALOG.put(tx, notifier.workspace_id, subscription)


CATALOG = Catalog(
    NOTIFIERS, ("url_secret", "events", "person", "signing_secret", "digest", "timezone"), _prepare
)


def _subscription(tx: Tx, notifier: pb.Notifier) -> Subscription | None:
    return subscriptions.CATALOG.named(tx, notifier.workspace_id, notifier.delivery.subscription)


def _shown(tx: Tx, stored: pb.Notifier) -> pb.Notifier:
    """A copy of the notifier, with who serves it and how much waits."""
    notifier, backlog = pb.Notifier(), Subscription()
    notifier.CopyFrom(stored)
    if subscription := _subscription(tx, stored):
        backlog.CopyFrom(subscription)
        subscriptions.show_backlog(tx, [backlog])
    notifier.delivery.connector, notifier.delivery.pending_events = backlog.consumer, backlog.pending_events
    return notifier


def problems(tx: Tx, workspace_id: str) -> Iterator[Standing]:
    """What is wrong with a workspace's notifiers, for `status` and `doctor`."""
    for stored in tx[NOTIFIERS].by("created", workspace_id=workspace_id):
        if problem := notifiers.problem(_shown(tx, stored)):
            yield standings.prefixed(f"Notifier {stored.name}:", problem)


@rpc
def create_notifier(tx: Tx, caller: Caller, request: pb.CreateNotifierRequest) -> pb.CreateNotifierResponse:
    """Store a notifier, and begin to keep events for it."""
    return pb.CreateNotifierResponse(notifier=CATALOG.create(tx, caller.workspace_id, request.notifier))


@rpc
def get_notifier(tx: Tx, caller: Caller, request: pb.GetNotifierRequest) -> pb.GetNotifierResponse:
    """Give one notifier."""
    notifier = CATALOG.find(tx, caller.workspace_id, request.notifier)
    return pb.GetNotifierResponse(notifier=_shown(tx, notifier))


@rpc
def list_notifiers(tx: Tx, caller: Caller, request: pb.ListNotifiersRequest) -> pb.ListNotifiersResponse:
    """Give a page of notifiers, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListNotifiersResponse(notifiers=[_shown(tx, each) for each in found], next_page_token=token)


@rpc
def update_notifier(tx: Tx, caller: Caller, request: pb.UpdateNotifierRequest) -> pb.UpdateNotifierResponse:
    """Change a notifier's settings."""
    notifier = CATALOG.update(tx, caller.workspace_id, request.notifier, request.update_mask)
    return pb.UpdateNotifierResponse(notifier=_shown(tx, notifier))


@rpc
def delete_notifier(tx: Tx, caller: Caller, request: pb.DeleteNotifierRequest) -> pb.DeleteNotifierResponse:
    """Delete a notifier and its subscription."""
    notifier = CATALOG.find(tx, caller.workspace_id, request.notifier)
    if subscription := _subscription(tx, notifier):
        tx[SUBSCRIPTIONS].delete(subscription)
    tx[NOTIFIERS].delete(notifier)
    return pb.DeleteNotifierResponse()


@rpc
def test_notifier(tx: Tx, caller: Caller, request: pb.TestNotifierRequest) -> pb.TestNotifierResponse:
    """Note that a test is wanted. The connector learns of it from the event."""
    notifier = CATALOG.find(tx, caller.workspace_id, request.notifier)
    notifier.delivery.test.CopyFrom(pb.DeliveryTest(number=notifier.delivery.test.number + 1))
    tx[NOTIFIERS].updated(notifier)
    return pb.TestNotifierResponse(notifier=_shown(tx, notifier))


@rpc
def report_delivery(tx: Tx, caller: Caller, request: pb.ReportDeliveryRequest) -> pb.ReportDeliveryResponse:
    """Record how a try went. Only a test, or a change between working and failing, makes an event."""
    checks.text("failure", request.failure, 2000)
    notifier = CATALOG.find(tx, caller.workspace_id, request.notifier)
    delivery, now = notifier.delivery, times.timestamp(tx.now)
    is_news = bool(request.test_number) or request.failure != delivery.failure
    if not request.nothing_sent:
        delivery.failure_count = delivery.failure_count + 1 if request.failure else 0
        if not request.failure:
            delivery.success_time.CopyFrom(now)
    elif delivery.failure_count:  # What a real try found out still holds.
        return pb.ReportDeliveryResponse(notifier=notifier)
    if not request.failure:
        delivery.ClearField("failure_time")
    elif not delivery.failure:
        delivery.failure_time.CopyFrom(now)
    delivery.failure = request.failure
    if request.test_number and request.test_number == delivery.test.number:
        delivery.test.done, delivery.test.failure = True, request.failure
    if is_news:
        tx[NOTIFIERS].updated(notifier, request.failure)
    else:
        tx[NOTIFIERS].save(notifier)
    return pb.ReportDeliveryResponse(notifier=notifier)
