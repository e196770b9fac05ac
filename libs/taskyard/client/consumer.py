"""Consuming a subscription: pulling its events, keeping its lease, and acknowledging what is done."""

import contextlib
import socket
import threading
import uuid
from collections.abc import Iterator
from typing import Self

import tenacity

from taskyard.client.calls import BACKOFF
from taskyard.core import times
from taskyard.core.errors import Aborted, DeadlineExceeded, TaskyardError, Unavailable
from taskyard.v1.event_pb2 import Event
from taskyard.v1.subscription_pb2 import AcknowledgeEventsRequest, PullEventsRequest, PullEventsResponse
from taskyard.v1.subscription_pb2_grpc import SubscriptionServiceStub

_THROUGH_OUTAGES = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type((Unavailable, DeadlineExceeded, Aborted)), wait=BACKOFF
)


class Consumer:
    """One reader of a subscription. `Client.subscribe` makes it; use it in a `with` block.

    Iterating yields events without end, and acknowledges each when the next is asked for. So an event whose
    handling raises, or whose process dies, is delivered again. Within the block a thread renews the lease.
    """

    def __init__(self, stub: SubscriptionServiceStub, subscription: str, lease: float) -> None:
        self.name = f"{socket.gethostname()}-{uuid.uuid4().hex[:12]}"
        self.missed_events = False  # Set once events were deleted unacknowledged; clear it after catching up.
        self._stub = stub
        self._subscription = subscription
        self._lease = times.duration(int(lease * times.SECOND))
        self._is_holding = False
        self._closed = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name=f"lease of {subscription}", daemon=True)

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._renewer.join()
        # If this fails, the lease runs out by itself.
        with contextlib.suppress(TaskyardError):
            self._stub.AcknowledgeEvents(self._acknowledgement(release=True), timeout=2)

    def __iter__(self) -> Iterator[Event]:
        while True:
            batch = _THROUGH_OUTAGES(self.pull)
            for event in batch.events:
                yield event
                if not _THROUGH_OUTAGES(self.acknowledge, event.cursor):
                    break
            else:
                if batch.cursor and not batch.events:  # This passes the events of other kinds.
                    _THROUGH_OUTAGES(self.acknowledge, batch.cursor)

    def pull(self, wait: float = 30, max_events: int = 0) -> PullEventsResponse:
        """The events after the last acknowledged one. There are none while another consumer holds the lease.

        It waits for some for up to `wait` seconds, or a third of the lease if that is less.
        """
        batch = self._stub.PullEvents(
            PullEventsRequest(
                subscription=self._subscription,
                consumer=self.name,
                lease=self._lease,
                wait=times.duration(int(wait * times.SECOND)),
                max_events=max_events,
            )
        )
        self._is_holding = not batch.held_by
        self.missed_events |= batch.missed_events
        return batch

    def acknowledge(self, cursor: str) -> bool:
        """Mark everything up to an event's or a batch's cursor as done. False if the lease was lost."""
        try:
            self._stub.AcknowledgeEvents(self._acknowledgement(cursor))
        except Aborted:
            self._is_holding = False
            return False
        return True

    def _acknowledgement(self, cursor: str = "", *, release: bool = False) -> AcknowledgeEventsRequest:
        return AcknowledgeEventsRequest(
            subscription=self._subscription,
            consumer=self.name,
            cursor=cursor,
            lease=self._lease,
            release=release,
        )

    def _renew(self) -> None:
        while not self._closed.wait(times.micros(self._lease) / times.SECOND / 3):
            if self._is_holding:
                # The consumer's own next call meets the same error, and deals with it.
                with contextlib.suppress(TaskyardError):
                    self.acknowledge("")
