"""The worker of one forge. Every connector has one, and only the one that holds the lease acts."""

import time

from taskyard.client import paged
from taskyard.client.consumer import Consumer
from taskyard.connector.forges.interface import Server
from taskyard.connector.forges.polling import Poller
from taskyard.connector.forges.problems import Problem
from taskyard.connector.forges.servers import server_for
from taskyard.connector.workers import Worker, WorkerKind
from taskyard.core.errors import Cancelled
from taskyard.core.forges.addresses import subscription_of
from taskyard.v1 import event_pb2
from taskyard.v1.forge_pb2 import Forge, ForgeHealth, ListForgesRequest, ReportForgeRequest

_NEWS = (
    event_pb2.RECORD_KIND_FORGE,
    event_pb2.RECORD_KIND_REPOSITORY,
    event_pb2.RECORD_KIND_PERSON,
    event_pb2.RECORD_KIND_ISSUE,
    event_pb2.RECORD_KIND_COMMENT,
)
# Events are looked for at least this often while there are jobs to do.
_SLICE_SECONDS = 0.2


def _serve(worker: Worker[Forge]) -> None:
    subscription = subscription_of(worker.record)
    worker.client.subscribe(subscription, kinds=_NEWS)  # This creates it if it is new.
    with worker.outside.http() as http, worker.consume(subscription) as consumer:
        try:
            server = server_for(worker.record, http, worker.outside.secret)
        except Problem as problem:
            health = ForgeHealth()
            health.problems.add(reason=problem.reason, message=problem.message, remedy=problem.remedy)
            worker.client.forges.ReportForge(ReportForgeRequest(forge=worker.record.id, health=health))
            raise
        server.api.before_write = lambda: _check_lease(consumer)
        _follow(worker, server, consumer)


def _check_lease(consumer: Consumer) -> None:
    """A connector that was frozen must not act on what it saw before another took over."""
    if not consumer.acknowledge(""):
        raise Cancelled("Another connector has taken over.")


def _follow(worker: Worker[Forge], server: Server, consumer: Consumer) -> None:
    poller, cursor = None, ""
    while not worker.stopping.is_set():
        batch = consumer.pull(wait=min(poller.seconds_to_next(), 30) if poller else 0)
        if batch.held_by:
            poller = None
            worker.stopping.wait(worker.settings.connector_lease.total_seconds() / 5)
            continue
        poller = poller or Poller(worker, server)
        poller.notice(batch.events)
        # Events are only hints, and a new poller looks at everything, so they need not wait for their jobs.
        if batch.cursor != cursor:
            consumer.acknowledge(cursor := batch.cursor)
        until = time.monotonic() + _SLICE_SECONDS
        poller.step()
        while time.monotonic() < until and poller.seconds_to_next() <= 0:
            poller.step()


FORGES = WorkerKind[Forge](
    noun="forge",
    follows=(event_pb2.RECORD_KIND_FORGE,),
    records=lambda client: paged(client.forges.ListForges, ListForgesRequest(page_size=1000)),
    set_up=lambda forge: forge.etag,
    serve=_serve,
)
