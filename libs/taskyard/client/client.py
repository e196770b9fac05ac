"""The client: the generated stubs, and the few things that take more than one call."""

import contextlib
import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Self, TypeVar

import tenacity

from taskyard.client import attachments
from taskyard.client.calls import BACKOFF, Calls
from taskyard.client.connection import PathLike, resolve
from taskyard.client.consumer import Consumer
from taskyard.client.hand_backs import pieces_of
from taskyard.client.live_runs import LiveRuns
from taskyard.client.paging import paged, pages
from taskyard.client.stubs import Stubs
from taskyard.core.errors import AlreadyExists, DataLoss, DeadlineExceeded, NotFound, Unavailable
from taskyard.rpc.auth import call_metadata
from taskyard.v1 import task_pb2
from taskyard.v1.attachment_pb2 import Attachment
from taskyard.v1.event_pb2 import Event, EventFilter, RecordKind, WatchEventsRequest
from taskyard.v1.issue_pb2 import GetIssueRequest, Issue
from taskyard.v1.log_pb2 import LogEntry, WatchTaskLogRequest, WatchTaskLogResponse
from taskyard.v1.subscription_pb2 import CreateSubscriptionRequest, Subscription
from taskyard.v1.task_pb2 import GetTaskRequest, Task
from taskyard.v1.work_pb2 import (
    Checkpoint,
    DownloadCheckpointRequest,
    FileChange,
    GetChangedFilesRequest,
    GetCheckpointRequest,
    GetDiffRequest,
    Work,
)

T = TypeVar("T")

FINISHED = (task_pb2.TASK_STATUS_COMPLETED, task_pb2.TASK_STATUS_FAILED, task_pb2.TASK_STATUS_CANCELLED)
WAIT_TIMEOUT = "WAIT_TIMEOUT"  # The reason in a DeadlineExceeded that the caller's own timeout caused.


class Client(Stubs):
    """A blocking client, safe to share among threads.

    What is not given comes from `TASKYARD_*` variables, else from what `up` or `login` saved. A call has
    `timeout` seconds, is repeated for `retry_for` seconds while the server is unavailable, and raises the
    errors of `taskyard.core.errors`.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        workspace: str | None = None,
        on_behalf_of: str = "",
        tls_ca: PathLike | None = None,
        tls_cert: PathLike | None = None,
        tls_key: PathLike | None = None,
        allow_plaintext: bool = False,
        timeout: float = 60,
        retry_for: float = 15,
    ) -> None:
        self.connection = resolve(server, token, workspace, tls_ca, tls_cert, tls_key, allow_plaintext)
        self._calls = Calls(
            metadata=call_metadata(self.connection.token, self.connection.workspace, on_behalf_of),
            channel=self.connection.endpoint.channel(),
            peer=f"Taskyard at {self.connection.endpoint.address}",
            timeout=timeout,
            retry_for=retry_for,
        )
        self.live = LiveRuns(self.tasks, self.watch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Watches in other threads end with `Cancelled`."""
        self._calls.close()

    def watch_log(self, task: str, *, cursor: str = "", timeout: float | None = None) -> Iterator[LogEntry]:
        """Yield a task's log entries after `cursor`, until the task has finished."""
        for batch in self.watch_task(task, cursor=cursor, timeout=timeout):
            yield from batch.entries

    def watch_task(
        self, task: str, *, cursor: str = "", timeout: float | None = None
    ) -> Iterator[WatchTaskLogResponse]:
        """Like `watch_log`, but yield the entries in batches, each with the task's status."""
        request = WatchTaskLogRequest(task=task, cursor=cursor)
        for batch in self._resuming(lambda left: self.logs.WatchTaskLog(request, timeout=left), timeout):
            if batch.entries:
                request.cursor = batch.entries[-1].cursor
            yield batch

    def watch_events(
        self, filter: EventFilter | None = None, *, cursor: str = "", timeout: float | None = None
    ) -> Iterator[Event]:
        """Yield events after `cursor`, without end. With no cursor, they begin at the first `next()`."""
        request = WatchEventsRequest(filter=filter, cursor=cursor)
        for batch in self._resuming(lambda left: self.events.WatchEvents(request, timeout=left), timeout):
            request.cursor = batch.cursor
            yield from batch.events

    def watch(self, read: Callable[[], T], filter: EventFilter, timeout: float | None = None) -> Iterator[T]:
        """Yield what `read` returns: at once, and again after events that pass the filter."""

        def readings(left: float | None) -> Iterator[T]:
            return (read() for _ in self.events.WatchEvents(WatchEventsRequest(filter=filter), timeout=left))

        return self._resuming(readings, timeout)

    def subscribe(
        self, name: str, *, kinds: Iterable[RecordKind.ValueType] = (), lease: float = 30
    ) -> Consumer:
        """A consumer of the subscription with this name. A new one starts now, with events of these kinds."""
        with contextlib.suppress(AlreadyExists):
            wanted = Subscription(name=name, kinds=kinds)
            self.subscriptions.CreateSubscription(CreateSubscriptionRequest(subscription=wanted))
        return Consumer(self.subscriptions, name, lease)

    def wait_for_task(self, task: str, timeout: float | None = None) -> Task:
        """Wait until the task has completed, failed for good or been cancelled, and return it."""
        found = self.tasks.GetTask(request := GetTaskRequest(task=task)).task
        if found.status in FINISHED:
            return found
        request.task = found.id
        states = self.watch(
            lambda: self.tasks.GetTask(request).task, EventFilter(record_id=found.id), timeout
        )
        return next(state for state in states if state.status in FINISHED)

    def wait_for_issue(self, issue: str | int, timeout: float | None = None) -> Issue:
        """Wait until nothing more will happen to the issue without a person, and return it."""
        found = self.issues.GetIssue(request := GetIssueRequest(issue=str(issue))).issue
        if found.settled:
            return found
        states = self.watch(lambda: self.issues.GetIssue(request).issue, EventFilter(issue=found.id), timeout)
        return next(state for state in states if state.settled)

    def diff(self, *, task: str = "", issue: str | int = "", total: bool = False) -> tuple[Work, bytes]:
        """Return the work of a task or an issue, and its whole patch. `total` gives a task's whole branch."""
        request = GetDiffRequest(issue=str(issue)) if issue else GetDiffRequest(task=task, total=total)
        pieces = list(pages(self.work.GetDiff, request))
        return pieces[0].work, b"".join(piece.patch for piece in pieces)

    def changed_files(self, work: Work, *, total: bool = False) -> list[FileChange]:
        """Every file in the diff of some work, which its summaries list only up to 200."""
        request = GetChangedFilesRequest(task=work.task_id, total=total, checkpoint_id=work.checkpoint_id)
        return list(paged(self.work.GetChangedFiles, request))

    def download(self, checkpoint_id: str, part: str, file: IO[bytes]) -> None:
        """Write one part of a checkpoint to `file`. If this raises, what was written is of no use."""
        checkpoint = self.work.GetCheckpoint(GetCheckpointRequest(checkpoint_id=checkpoint_id)).checkpoint
        digests = {each.name: each.sha256 for each in checkpoint.parts}
        if part not in digests:
            raise NotFound(f"Checkpoint {checkpoint_id} has no part {part!r}, only {', '.join(digests)}.")
        digest = hashlib.sha256()
        request = DownloadCheckpointRequest(checkpoint_id=checkpoint_id, part=part)
        for piece in self.work.DownloadCheckpoint(request):
            digest.update(piece.data)
            file.write(piece.data)
        if digest.hexdigest() != digests[part]:
            raise DataLoss(f"Part {part!r} of checkpoint {checkpoint_id} arrived damaged; try again.")

    def upload_attachment(self, path: PathLike) -> Attachment:
        """Store a file. To attach it, give its ID in the `attachment_ids` of a new issue or comment."""
        return self.attachments.UploadAttachment(attachments.upload_request(Path(path))).attachment

    def download_attachment(self, attachment_id: str) -> tuple[Attachment, bytes]:
        """Return an attachment's description and its bytes."""
        return attachments.download(self.attachments, attachment_id)

    def upload_hand_back(self, issue: str | int, checkpoint: Checkpoint, folder: PathLike) -> str:
        """Send a folder's files as a checkpoint's parts, and return the `upload_id` for HandBackIssue."""
        return self.takeovers.UploadHandBack(pieces_of(str(issue), checkpoint, Path(folder))).upload_id

    def _resuming(self, dial: Callable[[float | None], Iterator[T]], timeout: float | None) -> Iterator[T]:
        """Open a stream again whenever it breaks. Once it has worked, only `timeout` ends the trying."""
        began = time.monotonic()
        patience = self._calls.retry_for
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_outage),
            stop=lambda _: time.monotonic() - began >= patience,
            wait=BACKOFF,
            reraise=True,
        )
        for attempt in retrying:
            left = None if timeout is None else began + timeout - time.monotonic()
            if left is not None and left <= 0:
                raise DeadlineExceeded(f"Gave up waiting after {timeout:g} s.", WAIT_TIMEOUT)
            with attempt:
                try:
                    for item in dial(left):
                        patience = math.inf
                        yield item
                except DeadlineExceeded:
                    # If the caller's timeout has passed, the next round says so. If not, we go on.
                    patience = math.inf
                    raise

    def _is_outage(self, error: BaseException) -> bool:
        return isinstance(error, Unavailable | DeadlineExceeded) and not self._calls.closed
