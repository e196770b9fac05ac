"""Keeping one worker for each record of a workspace, as records come, change and go."""

import threading
import time
from collections.abc import Sequence
from typing import Any

import structlog

from taskyard.connector.settings import ConnectorSettings
from taskyard.connector.workers import Record, Worker, WorkerKind, keep_running
from taskyard.v1.event_pb2 import EventFilter

log = structlog.get_logger()

_Wanted = dict[str, tuple[WorkerKind[Any], Record]]


class Roster:
    """The workers of one workspace. A thread of its own watches the records."""

    def __init__(self, kinds: Sequence[WorkerKind[Any]], settings: ConnectorSettings, workspace: str) -> None:
        self._kinds, self._settings, self._workspace = kinds, settings, workspace
        self._client = settings.client(workspace)
        self._workers: dict[str, Worker[Any]] = {}
        self._changing = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        """Begin to follow the workspace's records."""
        arguments = (self._follow, self._stopping, log.bind(workspace=self._workspace))
        threading.Thread(target=keep_running, args=arguments, name=self._workspace, daemon=True).start()

    def stop(self) -> None:
        """Ask all its workers to stop, without waiting."""
        with self._changing:
            self._stopping.set()
            self._client.close()
            for worker in self._workers.values():
                worker.stop()

    def join(self, until: float) -> None:
        """After `stop`, wait for the workers to end, or for the monotonic clock to reach `until`."""
        for worker in self._workers.values():
            worker.join(until - time.monotonic())

    def _follow(self) -> None:
        followed = EventFilter(kinds=[each for kind in self._kinds for each in kind.follows])
        for wanted in self._client.watch(self._read, followed):
            with self._changing:
                if not self._stopping.is_set():
                    self._match(wanted)

    def _read(self) -> _Wanted:
        return {
            f"{kind.noun} {record.id}": (kind, record)
            for kind in self._kinds
            for record in kind.records(self._client)
        }

    def _match(self, wanted: _Wanted) -> None:
        for key, worker in list(self._workers.items()):
            set_up = worker.kind.set_up
            if key not in wanted or set_up(wanted[key][1]) != set_up(worker.record):
                # Its successor stands by until this one has finished and given up its lease.
                self._workers.pop(key).stop()
        for key, (kind, record) in wanted.items():
            if key not in self._workers:
                self._workers[key] = Worker(kind, record, self._settings, self._workspace)
                self._workers[key].start()
