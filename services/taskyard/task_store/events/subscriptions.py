"""Subscriptions: a stored cursor into the journal of events, which one consumer holds at a time."""

import asyncio
import contextlib
import time
from collections.abc import Iterable

from google.protobuf.duration_pb2 import Duration
from sqlalchemy import ColumnElement, func, select

from taskyard.core import times
from taskyard.core.errors import Aborted, FailedPrecondition, InvalidArgument
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.calls.watching import LOOK_AGAIN_SECONDS
from taskyard.task_store.db import paging
from taskyard.task_store.db.news import events_topic
from taskyard.task_store.db.tables import events
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events import journal
from taskyard.task_store.events.tables import NOTIFIERS, SUBSCRIPTIONS, position_of
from taskyard.v1 import subscription_pb2 as pb

_DEFAULT_LEASE = 30 * times.SECOND
_LONGEST_LEASE = times.HOUR
_LONGEST_WAIT = 30 * times.SECOND  # Proxies end calls that are silent for a minute.
_DEFAULT_EVENTS, _MOST_EVENTS = 100, 1000


def _prepare(tx: Tx, subscription: pb.Subscription) -> None:
    checks.text("description", subscription.description, 1024)
    subscription.cursor = subscription.cursor or journal.newest_cursor(tx, subscription.workspace_id)


CATALOG = Catalog(SUBSCRIPTIONS, ("description", "kinds"), _prepare)


def _unacknowledged(subscription: pb.Subscription) -> list[ColumnElement[bool]]:
    conditions = [
        events.c.workspace_id == subscription.workspace_id,
        events.c.position > position_of(subscription.cursor),
    ]
    return [*conditions, events.c.kind.in_(set(subscription.kinds))] if subscription.kinds else conditions


def show_backlog(tx: Tx, subscriptions: Iterable[pb.Subscription]) -> None:
    """Fill in how many events wait, and clear each lease that has run out. Give it copies."""
    for subscription in subscriptions:
        backlog = select(func.count(), func.min(events.c.created)).where(*_unacknowledged(subscription))
        subscription.pending_events, oldest = tx.connection.execute(backlog).one()
        if oldest:
            subscription.oldest_pending_time.CopyFrom(times.timestamp(oldest))
        if times.micros(subscription.lease_end_time) <= tx.now:
            _release(subscription)


def _free_standing(tx: Tx, caller: Caller, typed: str) -> pb.Subscription:
    """The subscription that a user wants to change, unless a notifier would lose events by that."""
    subscription = CATALOG.find(tx, caller.workspace_id, typed)
    for notifier in tx[NOTIFIERS].of_workspace(caller.workspace_id):
        if notifier.delivery.subscription == subscription.name:
            raise FailedPrecondition(
                f"This subscription belongs to the notifier {notifier.name}; change or delete that instead."
            )
    return subscription


def _release(subscription: pb.Subscription) -> None:
    subscription.ClearField("consumer")
    subscription.ClearField("lease_end_time")


@rpc
def create_subscription(
    tx: Tx, caller: Caller, request: pb.CreateSubscriptionRequest
) -> pb.CreateSubscriptionResponse:
    """Store a subscription that starts now, or at the oldest event that is kept."""
    subscription = CATALOG.create(tx, caller.workspace_id, request.subscription)
    if request.from_oldest:
        subscription.cursor = paging.encode(journal.trimmed_through(tx, caller.workspace_id), 0)
        tx[SUBSCRIPTIONS].save(subscription)
    return pb.CreateSubscriptionResponse(subscription=subscription)


@rpc
def get_subscription(
    tx: Tx, caller: Caller, request: pb.GetSubscriptionRequest
) -> pb.GetSubscriptionResponse:
    """Give one subscription, with how far behind it is."""
    response = pb.GetSubscriptionResponse(
        subscription=CATALOG.find(tx, caller.workspace_id, request.subscription)
    )
    show_backlog(tx, [response.subscription])
    return response


@rpc
def list_subscriptions(
    tx: Tx, caller: Caller, request: pb.ListSubscriptionsRequest
) -> pb.ListSubscriptionsResponse:
    """Give a page of subscriptions, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    response = pb.ListSubscriptionsResponse(subscriptions=found, next_page_token=token)
    show_backlog(tx, response.subscriptions)
    return response


@rpc
def update_subscription(
    tx: Tx, caller: Caller, request: pb.UpdateSubscriptionRequest
) -> pb.UpdateSubscriptionResponse:
    """Change which events a subscription gets. Its cursor stays."""
    _free_standing(tx, caller, request.subscription.id or request.subscription.name)
    subscription = CATALOG.update(tx, caller.workspace_id, request.subscription, request.update_mask)
    return pb.UpdateSubscriptionResponse(subscription=subscription)


@rpc
def delete_subscription(
    tx: Tx, caller: Caller, request: pb.DeleteSubscriptionRequest
) -> pb.DeleteSubscriptionResponse:
    """Delete a subscription, so that no event is kept for it any longer."""
    tx[SUBSCRIPTIONS].delete(_free_standing(tx, caller, request.subscription))
    return pb.DeleteSubscriptionResponse()


def _lease_span(lease: Duration) -> int:
    if not times.SECOND <= (span := times.micros(lease) or _DEFAULT_LEASE) <= _LONGEST_LEASE:
        raise InvalidArgument("lease: it must be from 1 second to 1 hour.")
    return span


def _hold(tx: Tx, subscription: pb.Subscription, consumer: str, lease: Duration) -> None:
    subscription.consumer = consumer
    subscription.lease_end_time.CopyFrom(times.timestamp(tx.now + _lease_span(lease)))
    tx[SUBSCRIPTIONS].save(subscription)


def _held_for(tx: Tx, subscription: pb.Subscription, consumer: str) -> int:
    """For how much longer another consumer holds the subscription."""
    left = times.micros(subscription.lease_end_time) - tx.now
    return max(left, 0) if subscription.consumer != consumer else 0


def _check_holder(subscription: pb.Subscription, consumer: str) -> None:
    # A lease that has run out still counts until another consumer takes it, since nobody is harmed.
    if subscription.consumer != consumer:
        raise Aborted(
            f"This consumer no longer holds the subscription {subscription.name}; stop, and pull again.",
            "LEASE_LOST",
        )


async def _nap(woken: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(woken.wait(), min(seconds, LOOK_AGAIN_SECONDS))
    woken.clear()


@streaming_rpc
async def pull_events(stream: Stream, request: pb.PullEventsRequest) -> pb.PullEventsResponse:
    """Take the lease and give the unacknowledged events, waiting a while for either."""

    def find(tx: Tx, caller: Caller) -> pb.Subscription:
        return CATALOG.find(tx, caller.workspace_id, request.subscription)

    def take(tx: Tx, caller: Caller) -> bool:
        if is_free := not _held_for(tx, subscription := find(tx, caller), request.consumer):
            _hold(tx, subscription, request.consumer, request.lease)
        return is_free

    def read(tx: Tx, caller: Caller) -> pb.PullEventsResponse:
        _check_holder(subscription := find(tx, caller), request.consumer)
        return _next_events(tx, subscription, min(request.max_events or _DEFAULT_EVENTS, _MOST_EVENTS))

    subscription = await stream.read(find)
    checks.text("consumer", request.consumer, 200, required=True)
    if request.max_events < 0:
        raise InvalidArgument("max_events: it cannot be negative.")
    # Most of the lease must be left when the events arrive.
    wait = min(times.micros(request.wait), _LONGEST_WAIT, _lease_span(request.lease) // 3)
    until, hub = time.monotonic() + wait / times.SECOND, stream.database.hub

    with hub.watching(subscription.id) as released:
        # A consumer that stands by only reads, so it takes no turn from the workspace's work.
        while (
            held := await stream.read(lambda tx, caller: _held_for(tx, find(tx, caller), request.consumer))
        ) or not await stream.write(take):
            if (left := until - time.monotonic()) <= 0:
                return pb.PullEventsResponse(held_by=(await stream.read(find)).consumer or "another consumer")
            await _nap(released, min(left, held / times.SECOND))

    with hub.watching(events_topic(subscription.workspace_id)) as woken:
        while True:
            response = await stream.read(read)
            if response.events or response.missed_events or (left := until - time.monotonic()) <= 0:
                return response
            await _nap(woken, left)


def _next_events(tx: Tx, subscription: pb.Subscription, limit: int) -> pb.PullEventsResponse:
    workspace_id = subscription.workspace_id
    found = journal.read_events(tx, _unacknowledged(subscription), limit)
    return pb.PullEventsResponse(
        events=found,
        cursor=found[-1].cursor if len(found) == limit else journal.newest_cursor(tx, workspace_id),
        missed_events=position_of(subscription.cursor) < journal.trimmed_through(tx, workspace_id),
    )


@rpc
def acknowledge_events(
    tx: Tx, caller: Caller, request: pb.AcknowledgeEventsRequest
) -> pb.AcknowledgeEventsResponse:
    """Move the cursor forwards, and renew or give up the lease."""
    subscription = CATALOG.find(tx, caller.workspace_id, request.subscription)
    checks.text("consumer", request.consumer, 200, required=True)
    _check_holder(subscription, request.consumer)
    if request.cursor and (position := position_of(request.cursor)) > position_of(subscription.cursor):
        if position > position_of(journal.newest_cursor(tx, caller.workspace_id)):
            raise InvalidArgument("cursor: it is not one that PullEvents gave out.", "BAD_CURSOR")
        subscription.cursor = request.cursor
    _hold(tx, subscription, request.consumer, request.lease)
    if request.release:
        _release(subscription)
        tx[SUBSCRIPTIONS].updated(subscription)
    return pb.AcknowledgeEventsResponse()
