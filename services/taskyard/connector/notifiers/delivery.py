"""A notifier's worker. It acknowledges an event only after the destination has taken its notice.

So the subscription is the queue of retries, and the connector keeps nothing that a restart would lose.
"""

import time
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from prometheus_client import Counter

from taskyard.client import Client, paged
from taskyard.client.consumer import Consumer
from taskyard.connector.notifiers import notices, people, webhooks, wording
from taskyard.connector.notifiers.failures import DeliveryFailed, pause_after
from taskyard.connector.notifiers.notices import Notice
from taskyard.connector.notifiers.pacing import Pace
from taskyard.connector.workers import Worker, WorkerKind
from taskyard.core import notifiers, times
from taskyard.core.errors import FailedPrecondition
from taskyard.core.text import headline
from taskyard.v1.event_pb2 import RECORD_KIND_NOTIFIER, Event
from taskyard.v1.notifier_pb2 import (
    GetNotifierRequest,
    ListNotifiersRequest,
    Notifier,
    ReportDeliveryRequest,
)

_DELIVERIES = Counter("taskyard_notifications", "Tries to deliver a message or a webhook.", ["outcome"])
# A counter that began only with its first failure would hide that failure from `increase()`.
for _outcome in ("delivered", "failed"):
    _DELIVERIES.labels(_outcome)
_MOST_EVENTS = 1000
_EMAIL = "{email}"  # In a URL, this stands for the address of the notifier's person.
# The monotonic clock stands still while a laptop sleeps, so a long wait looks at the real one this often.
_LOOK_AT_CLOCK_SECONDS = 60


class _Courier:
    """Delivers one notifier's events while it holds the lease of its subscription."""

    def __init__(self, worker: Worker[Notifier], consumer: Consumer) -> None:
        self._worker, self._consumer, self._notifier = worker, consumer, worker.record
        self._pace = Pace(worker.settings.merge_window)
        self._reported_fault: str | None = None

    def run(self) -> None:
        """Go on until the worker is stopped."""
        self._send_test()
        acknowledged = ""
        while not self._worker.stopping.is_set():
            batch = self._consumer.pull(max_events=_MOST_EVENTS)
            if batch.held_by:
                continue
            if batch.missed_events:
                self._worker.log.warning("some events were deleted before they could be delivered")
            if not batch.events:
                self._check_secrets()
                # This passes the events of other kinds, so that they need not be kept for this notifier.
                if batch.cursor != acknowledged and self._consumer.acknowledge(batch.cursor):
                    acknowledged = batch.cursor
            elif self._notifier.signing_secret:
                self._post_each(batch.events, batch.cursor)
            else:
                self._send_merged(batch.events, batch.cursor)

    def _send_test(self) -> None:
        """Send the test that was asked for, unless the connector that holds the lease does."""
        request, number = GetNotifierRequest(notifier=self._notifier.id), self._notifier.delivery.test.number
        while number:
            is_holding = not self._consumer.pull(wait=0, max_events=1).held_by
            test = self._worker.client.notifiers.GetNotifier(request).notifier.delivery.test
            if test.done or test.number != number:
                return
            if is_holding:
                self._try([notices.of_test(self._worker)], test_number=number)
                return
            self._worker.stopping.wait(0.2)

    def _check_secrets(self) -> None:
        """Report a missing secret before there is anything to send, and report when it has appeared."""
        fault = ""
        try:
            for name in filter(None, (self._notifier.url_secret, self._notifier.signing_secret)):
                self._worker.outside.secret(name)
        except FailedPrecondition as error:
            fault = error.message
        if fault != self._reported_fault:
            report = ReportDeliveryRequest(notifier=self._notifier.id, failure=fault, nothing_sent=True)
            self._worker.client.notifiers.ReportDelivery(report)
            self._reported_fault = fault

    def _post_each(self, events: Sequence[Event], cursor: str) -> None:
        for event in events:
            if self._worker.stopping.is_set():
                return
            notice = notices.of_event(self._worker, event)
            if notice and not (self._deliver([notice]) and self._consumer.acknowledge(event.cursor)):
                return
        self._consumer.acknowledge(cursor)

    def _send_merged(self, events: Sequence[Event], cursor: str) -> None:
        first = next(filter(None, (notices.of_event(self._worker, event) for event in events)), None)
        if first:
            self._wait_for_turn(first)
            batch = self._consumer.pull(wait=0, max_events=_MOST_EVENTS)
            waiting = [notice for event in batch.events if (notice := notices.of_event(self._worker, event))]
            if batch.held_by or (waiting and not self._deliver(waiting)):
                return
            self._pace.sent(time.monotonic())
            cursor = batch.cursor
        self._consumer.acknowledge(cursor)

    def _wait_for_turn(self, first: Notice) -> None:
        stopping = self._worker.stopping
        if not self._notifier.digest:
            stopping.wait(self._pace.seconds_to_wait(time.monotonic()))
            return
        due = notifiers.digest_due(self._notifier, times.from_datetime(first.time)) / times.SECOND
        while (left := due - time.time()) > 0 and not stopping.is_set():
            stopping.wait(min(left, _LOOK_AT_CLOCK_SECONDS))

    def _deliver(self, waiting: Sequence[Notice]) -> bool:
        """Try once, and say whether it worked. After a failure, wait until the next try is due."""
        pause = self._try(waiting)
        self._worker.stopping.wait(pause)
        return not pause

    def _try(self, waiting: Sequence[Notice], test_number: int = 0) -> float:
        """Send, and report how it went. Gives the seconds until the next try, or 0 if none is needed."""
        report = ReportDeliveryRequest(notifier=self._notifier.id, test_number=test_number)
        try:
            self._send(waiting, is_digest=bool(self._notifier.digest) and not test_number)
        except FailedPrecondition as error:
            _DELIVERIES.labels("failed").inc()
            report.failure = headline(error.message.replace("\0", ""), 450)
            count = self._worker.client.notifiers.ReportDelivery(report).notifier.delivery.failure_count
            pause = pause_after(error, count)
            self._worker.log.warning("not delivered", cause=report.failure, next_try_in_seconds=pause)
            return pause
        _DELIVERIES.labels("delivered").inc()
        self._worker.client.notifiers.ReportDelivery(report)
        return 0

    def _send(self, waiting: Sequence[Notice], *, is_digest: bool) -> None:
        if self._notifier.signing_secret:
            [notice] = waiting
            webhooks.send(self._worker, notice)
            return
        message = wording.compose(waiting, self._worker.settings.console_url, is_digest=is_digest)
        name = self._notifier.url_secret
        url = self._worker.outside.secret(name)
        if _EMAIL in url:
            email = self._notifier.person and notices.person_of(self._worker).email
            if not email:
                raise DeliveryFailed(f"{name} has {_EMAIL}, so the notifier needs a person with an address.")
            url = url.replace(_EMAIL, quote(email, safe="@"))
        people.send(message, url, name)


def _serve(worker: Worker[Notifier]) -> None:
    if not worker.record.signing_secret:
        people.load()
    with worker.consume(worker.record.delivery.subscription) as consumer:
        _Courier(worker, consumer).run()


def _notifiers(client: Client) -> Iterable[Notifier]:
    return paged(client.notifiers.ListNotifiers, ListNotifiersRequest(page_size=1000))


def _set_up(notifier: Notifier) -> Notifier:
    """Its settings and its latest test's number, so that a test also ends a pause between retries."""
    settings = Notifier()
    settings.CopyFrom(notifier)
    settings.ClearField("delivery")
    settings.delivery.test.number = notifier.delivery.test.number
    return settings


NOTIFIERS = WorkerKind("notifier", (RECORD_KIND_NOTIFIER,), _notifiers, _set_up, _serve)
