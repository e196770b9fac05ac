"""A worker: the thread that serves one record, and that is started again when it fails."""

import contextlib
import copy
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import structlog
from prometheus_client import Counter, Gauge

from taskyard.client import Client
from taskyard.client.consumer import Consumer
from taskyard.connector.outside import Outside
from taskyard.connector.settings import ConnectorSettings
from taskyard.core.errors import TaskyardError
from taskyard.v1.event_pb2 import RecordKind

log = structlog.get_logger()

_RUNNING = Gauge("taskyard_connector_workers", "Workers that run, by the kind of their record.", ["kind"])
_FAILURES = Counter("taskyard_connector_worker_failures", "Workers that failed and started again.", ["kind"])
_LONGEST_PAUSE_SECONDS = 30


class Record(Protocol):
    """What every record with a worker has."""

    id: str
    name: str


R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class WorkerKind(Generic[R]):
    """A kind of record of which each gets a worker. `main.KINDS` lists them."""

    noun: str
    # After an event about one of these kinds of record, `records` is read again.
    follows: tuple[RecordKind.ValueType, ...]
    # The records of one workspace that need a worker now.
    records: Callable[[Client], Iterable[R]]
    # The part of a record whose change replaces its worker. It leaves out what the worker itself reports.
    set_up: Callable[[R], object]
    # Serves `worker.record` until `worker.stopping` is set.
    serve: Callable[["Worker[R]"], None]


class Worker(Generic[R]):
    """Runs `kind.serve` for one record in a thread of its own, and gives it what it needs."""

    def __init__(self, kind: WorkerKind[R], record: R, settings: ConnectorSettings, workspace: str) -> None:
        self.kind, self.record, self.settings, self.workspace = kind, record, settings, workspace
        self.outside = Outside(settings)
        self.client = settings.client(workspace)
        self.log = log.bind(workspace=workspace, **{kind.noun: record.name})
        self.stopping = threading.Event()
        # Stopping closes this client, which ends a wait for events and lets other calls finish.
        self.waiting_client = settings.client(workspace)
        self._thread = threading.Thread(target=self._run, name=f"{kind.noun} {record.name}", daemon=True)

    def start(self) -> None:
        """Begin to serve the record."""
        self._thread.start()

    def stop(self) -> None:
        """Ask it to stop, without waiting."""
        self.stopping.set()
        self.waiting_client.close()

    def join(self, seconds: float) -> None:
        """Wait at most this long for it to end."""
        self._thread.join(max(seconds, 0))

    @contextlib.contextmanager
    def consume(self, subscription: str) -> Iterator[Consumer]:
        """A consumer of an existing subscription. Once the worker is stopped, its pulls raise `Cancelled`.

        Every connector has a worker for the record, so act only while a pull has no `held_by`.
        """
        stub = copy.copy(self.client.subscriptions)
        stub.PullEvents = self.waiting_client.subscriptions.PullEvents
        with Consumer(stub, subscription, self.settings.connector_lease.total_seconds()) as consumer:
            yield consumer

    def _run(self) -> None:
        with self.client, _RUNNING.labels(self.kind.noun).track_inprogress():
            keep_running(
                lambda: self.kind.serve(self), self.stopping, self.log, _FAILURES.labels(self.kind.noun).inc
            )


def keep_running(
    work: Callable[[], None], stopping: threading.Event, log: Any, failed: Callable[[], None] = lambda: None
) -> None:
    """Call `work` again whenever it ends, until `stopping` is set. Quick failures make the pauses grow."""
    pause = 0.0
    while not stopping.wait(pause):
        began = time.monotonic()
        try:
            work()
        except TaskyardError as error:
            if not stopping.is_set():
                failed()
                log.warning("interrupted, and starting again", cause=error.message)
        except Exception:
            failed()
            log.exception("failed, and starting again")
        lasted = time.monotonic() - began > _LONGEST_PAUSE_SECONDS
        pause = 0.25 if lasted or not pause else min(pause * 2, _LONGEST_PAUSE_SECONDS)
