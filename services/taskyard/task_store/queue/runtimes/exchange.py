"""One scheduler's Sync call: applying its requests, and queueing what commits have to tell it."""

import asyncio
import functools
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Sequence

from taskyard.core import limits
from taskyard.core.errors import ResourceExhausted, TaskyardError, Unavailable
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.concurrency import together
from taskyard.task_store.access.callers import authorise
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.runtimes import heartbeats, presence, uplinks
from taskyard.v1.runtime_stream_pb2 import AttachResponse

_BYTES_PER_RESPONSE = 4 * limits.MIB

# The uplinks that are being written, each with the future of its write.
_Writes = list[tuple[pb.Uplink, Awaitable[None]]]


class Exchange:
    """The store's end of one Sync call."""

    def __init__(self, database: Database, max_checkpoint_bytes: int) -> None:
        self.id = new_id()
        self.workspace_ids: dict[str, str] = {}  # The workspace of each runtime that has said hello here.
        self._admitted: dict[int, str] = {}  # The workspace of each stream whose hello is under way.
        self._database = database
        self._max_checkpoint_bytes = max_checkpoint_bytes
        self._outbox: asyncio.Queue[pb.SyncResponse] = asyncio.Queue()

    def send(self, response: pb.SyncResponse) -> None:
        """Queue something for the scheduler."""
        self._outbox.put_nowait(response)

    def send_after_commit(self, tx: Tx, stream: int, message: AttachResponse) -> None:
        """Queue a message for a runtime, if and when the transaction has committed."""
        response = pb.SyncResponse(downlinks=[pb.Downlink(stream=stream, message=message)])
        tx.after_commit(functools.partial(self.send, response))

    async def responses(self) -> AsyncIterator[pb.SyncResponse]:
        """Yield what is queued, with all that is waiting merged into one message."""
        while True:
            response = await self._outbox.get()
            size = response.ByteSize()
            while size < _BYTES_PER_RESPONSE and not self._outbox.empty():
                if (more := self._outbox.get_nowait()).HasField("due_in"):
                    yield more
                else:
                    size += more.ByteSize()
                    response.MergeFrom(more)
            yield response

    async def apply(self, request: pb.SyncRequest) -> None:
        """Commit a request. Each uplink is a write of its own, so a bad one ends only its stream."""
        routine = [uplink for uplink in request.uplinks if uplinks.is_routine(uplink)]
        others = [uplink for uplink in request.uplinks if not uplinks.is_routine(uplink)]
        if routine and others:
            await together(self._apply_in_turns(others, request.timings), self._apply_routine(routine))
        else:
            await (self._apply_routine(routine) if routine else self._apply_in_turns(others, request.timings))

    async def _apply_routine(self, routine: Sequence[pb.Uplink]) -> None:
        def renew(tx: Tx) -> set[int]:
            acks = heartbeats.renew_routine(tx, self.id, beating)
            for stream, ack in acks.items():
                self.send_after_commit(tx, stream, AttachResponse(heartbeat_ack=ack))
            return set(acks)

        beating = [uplink for uplink in routine if uplink.HasField("heartbeat")]
        renewed = await self._database.write_without_turn("heartbeats", renew) if beating else set()
        left = {uplink.stream: uplink for uplink in beating if uplink.stream not in renewed}
        logging = [uplink for uplink in routine if uplink.reports and uplink.stream not in left]
        writes = self._write_in_turns(list(left.values()), pb.Timings())
        for uplink in logging:
            change = functools.partial(self._receive, uplink, with_heartbeat=False)
            writes.append((uplink, self._database.write_without_turn("logs", change)))
        await self._settle(writes)

    async def _apply_in_turns(self, batch: Sequence[pb.Uplink], timings: pb.Timings) -> None:
        hellos = [uplink for uplink in batch if uplink.HasField("hello")]
        refused = await self._database.read(functools.partial(self._admit, hellos)) if hellos else {}
        for uplink in hellos:
            if error := refused.get(uplink.stream):
                self._refuse(uplink, error)
        await self._settle(
            self._write_in_turns([each for each in batch if each.stream not in refused], timings)
        )

    def _admit(self, hellos: Sequence[pb.Uplink], tx: Tx) -> dict[int, TaskyardError]:
        """Learn the workspace of each hello from its token. Returns, by stream, why some have none."""
        refused = {}
        for uplink in hellos:
            try:
                self._admitted[uplink.stream] = authorise(tx, "Attach", uplink.token).workspace_id
            except TaskyardError as error:
                refused[uplink.stream] = error
        return refused

    def _write_in_turns(self, batch: Sequence[pb.Uplink], timings: pb.Timings) -> _Writes:
        by_workspace = defaultdict(list)
        for uplink in batch:
            admitted = self._admitted.pop(uplink.stream, "")
            if workspace_id := admitted or self.workspace_ids.get(uplink.runtime_id):
                by_workspace[workspace_id].append(uplink)
            else:
                self._refuse(uplink, presence.replaced())
        writes: _Writes = []
        for workspace_id, theirs in by_workspace.items():
            self._database.write_unawaited(
                workspace_id, functools.partial(uplinks.read_ahead, uplinks=theirs)
            )
            for uplink in theirs:
                is_hello = uplink.HasField("hello")
                change = functools.partial(self._welcome, timings) if is_hello else self._receive
                writes.append((uplink, self._database.write(workspace_id, functools.partial(change, uplink))))
        return writes

    def _welcome(self, timings: pb.Timings, uplink: pb.Uplink, tx: Tx) -> None:
        welcome = presence.hello(tx, self.id, uplink, timings)
        welcome.max_checkpoint_bytes = self._max_checkpoint_bytes
        tx.after_commit(lambda: self.workspace_ids.update({uplink.hello.runtime_id: tx.workspace_id}))
        self.send_after_commit(tx, uplink.stream, AttachResponse(welcome=welcome))

    def _receive(self, uplink: pb.Uplink, tx: Tx, with_heartbeat: bool = True) -> None:
        for message in uplinks.receive(tx, self.id, uplink, with_heartbeat=with_heartbeat):
            self.send_after_commit(tx, uplink.stream, message)
        if uplink.closed:
            tx.after_commit(lambda: self.workspace_ids.pop(uplink.runtime_id, None))

    async def _settle(self, writes: _Writes) -> None:
        errors = await asyncio.gather(*(write for _, write in writes), return_exceptions=True)
        for (uplink, _), error in zip(writes, errors, strict=True):
            if isinstance(error, Unavailable | ResourceExhausted):
                raise error
            if error:
                self._refuse(uplink, error)

    def _refuse(self, uplink: pb.Uplink, error: BaseException) -> None:
        self.send(pb.SyncResponse(downlinks=[uplinks.refusal(uplink, error)]))
