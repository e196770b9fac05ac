"""Checkpoints: uploading, serving and discarding them. The store never looks inside their parts."""

import asyncio
import contextlib
import functools
import hashlib
import itertools
from collections.abc import AsyncIterator, Iterable

from taskyard.core import limits, names, times
from taskyard.core import tasks as rules
from taskyard.core.errors import (
    DataLoss,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    TaskyardError,
)
from taskyard.core.text import format_size, headline
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.db import trash
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.runtimes.joining import may_speak_for
from taskyard.task_store.queue.tables import LINES, TASKS, UPLOADS, chunks
from taskyard.task_store.queue.tasks import checkpoint_parts
from taskyard.task_store.queue.tasks.queries import attempt_on, find_task
from taskyard.v1 import work_pb2 as pb
from taskyard.v1.takeover_pb2 import UploadHandBackRequest
from taskyard.v1.task_pb2 import Attempt, Task

_KEPT_PER_TASK = 2  # If the latest is corrupt, the one before stands in for it.
_OFFERED = 3

_Piece = pb.UploadCheckpointRequest | UploadHandBackRequest


def find(tx: Tx, workspace_id: str, checkpoint_id: str) -> Upload | None:
    """The finished upload of a checkpoint, if the workspace has it."""
    upload = tx[UPLOADS].first(checkpoint_id=checkpoint_id)
    return upload if upload and upload.workspace_id == workspace_id else None


def _require(tx: Tx, caller: Caller, checkpoint_id: str) -> Upload:
    if upload := find(tx, caller.workspace_id, checkpoint_id):
        return upload
    raise NotFound(f"The checkpoint {headline(checkpoint_id)!r} is not stored.", "CHECKPOINT_NOT_FOUND")


def best_of_line(tx: Tx, line_id: str) -> list[pb.Checkpoint]:
    """The checkpoints that a line of work can be restored from, best first."""
    return [
        upload.checkpoint
        for upload in tx[UPLOADS].by("-attempt_time", "-created", line_id=line_id, limit=_OFFERED)
    ]


def discard(tx: Tx, uploads: Iterable[Upload]) -> None:
    """Delete uploads, but leave to a later sweep any that another reuses. Their chunks go to the trash."""
    for upload in sorted(uploads, key=lambda each: times.micros(each.create_time), reverse=True):
        if not tx[UPLOADS].count(UPLOADS.c.parent_id == upload.id):
            trash.put(tx, chunks.c.upload_id, upload.id)
            tx[UPLOADS].delete(upload)


def record_work(tx: Tx, task: Task, attempt: Attempt, work: pb.Work) -> None:
    """Note a task's files, unless a later attempt has taken over."""
    if attempt.number != len(task.attempts):
        return
    task.work.CopyFrom(work)
    task.work.task_id, task.work.runtime_id = task.id, attempt.runtime_id
    line = tx[LINES][task.line_id]
    if line.latest.task_id == task.id:
        line.work_task_id = task.id
        if work.checkpoint_id:
            line.unsaved_message = task.unsaved_message = ""
        tx[LINES].save(line)
    tx[TASKS].save(task)


def _fence(tx: Tx, caller: Caller, checkpoint: pb.Checkpoint) -> tuple[Task, Attempt]:
    found = attempt_on(tx, caller.workspace_id, checkpoint.work.runtime_id, checkpoint.attempt)
    if found and may_speak_for(tx, caller, checkpoint.work.runtime_id):
        return found
    raise FailedPrecondition("That attempt did not run on that runtime.", "NOT_YOUR_ATTEMPT")


def _rank(tx: Tx, task: Task, attempt: Attempt) -> int:
    """The time by which a new checkpoint is ranked: when its attempt was dispatched.

    The line's latest attempt must outrank all that is stored, even if the clock has been set back since.
    """
    dispatched, latest = times.micros(attempt.dispatch_time), tx[LINES][task.line_id].latest
    if (latest.task_id, latest.number) == (task.id, attempt.number):
        for best in tx[UPLOADS].by("-attempt_time", "-created", line_id=task.line_id, limit=1):
            rank = times.micros(best.checkpoint.attempt_time)
            if (rank, times.micros(best.create_time)) >= (dispatched, tx.now):
                return rank + 1
    return dispatched


def check_description(checkpoint: pb.Checkpoint, limit: int) -> None:
    """Refuse a checkpoint that is badly described, or whose parts have more than `limit` bytes."""
    checks.size("checkpoint", checkpoint.ByteSize(), limits.WORK_BYTES)
    parts = checkpoint.parts
    if not names.is_id(checkpoint.id) or len(
        {p.name for p in parts if p.size >= 0 and len(p.name) < 200}
    ) < len(parts):
        raise InvalidArgument(
            "checkpoint: it needs an ID of 32 hexadecimal digits, and parts with names of their own."
        )
    if (size := sum(part.size for part in parts)) > limit:
        raise ResourceExhausted(
            f"The checkpoint has {format_size(size)}, over the limit of {format_size(limit)}.",
            "CHECKPOINT_TOO_LARGE",
        )


def _begin(tx: Tx, caller: Caller, first: pb.UploadCheckpointRequest, limit: int) -> Upload:
    checkpoint = first.checkpoint
    task, attempt = _fence(tx, caller, checkpoint)
    check_description(checkpoint, limit)
    upload = Upload(workspace_id=caller.workspace_id, checkpoint=checkpoint)
    stored = upload.checkpoint
    stored.workspace_id, stored.line_id = caller.workspace_id, task.line_id
    stored.work.task_id, stored.work.checkpoint_id = task.id, checkpoint.id
    stored.attempt_time.CopyFrom(times.timestamp(_rank(tx, task, attempt)))
    if first.HasField("reuse"):
        checks.size("reuse", first.reuse.ByteSize(), limits.WORK_BYTES)
        parent = Upload()
        if first.reuse.checkpoint_id:
            parent = _require(tx, caller, first.reuse.checkpoint_id)
            if parent.checkpoint.line_id != task.line_id:
                raise NotFound("The checkpoint to reuse is not of this line of work.", "CHECKPOINT_NOT_FOUND")
        checkpoint_parts.check_reuse(first.reuse, checkpoint, parent.checkpoint)
        upload.parent_id = parent.id
        upload.reuse.CopyFrom(first.reuse)
    return tx[UPLOADS].add(upload)


def _finish(tx: Tx, caller: Caller, upload_id: str) -> pb.Checkpoint:
    upload = tx[UPLOADS][upload_id]
    checkpoint = upload.checkpoint
    if earlier := find(tx, caller.workspace_id, checkpoint.id):
        discard(tx, [upload])
        return earlier.checkpoint
    task, attempt = _fence(tx, caller, checkpoint)
    upload.complete = True
    checkpoint.create_time.CopyFrom(times.timestamp(tx.now))
    tx[UPLOADS].save(upload)
    line = tx[LINES][task.line_id]
    line.has_checkpoints = True
    tx[LINES].save(line)
    if not attempt.HasField(
        "exit_time"
    ):  # Once the attempt has exited, its last report says what its work is.
        record_work(tx, task, attempt, checkpoint.work)
        tx[TASKS].updated(task, "A checkpoint was stored.")
    older = tx[UPLOADS].by("-attempt_time", "-created", task_id=task.id)[_KEPT_PER_TASK:]
    discard(tx, (old for old in older if old.checkpoint.id != task.work.checkpoint_id))
    if checkpoint.final:
        _discard_interim(tx, task)
    return checkpoint


def _discard_interim(tx: Tx, task: Task) -> None:
    """Discard what the line's earlier tasks stored while they ran, which their final ones supersede."""
    recent = tx[UPLOADS].by("-attempt_time", "-created", line_id=task.line_id, limit=3 * _KEPT_PER_TASK)
    interim = {upload.checkpoint.attempt.task_id for upload in recent if not upload.checkpoint.final}
    for owner in tx[TASKS].load(interim - {task.id}):
        if owner.status not in rules.OPEN:
            stored = tx[UPLOADS].by(task_id=owner.id)
            needed = owner.work.checkpoint_id
            discard(
                tx, (each for each in stored if not each.checkpoint.final and each.checkpoint.id != needed)
            )


async def _receive_part(
    stream: Stream, upload_id: str, part: pb.CheckpointPart, pieces: AsyncIterator[_Piece]
) -> None:
    digest, left = hashlib.sha256(), part.size
    for number in itertools.count():
        if not left:
            break
        piece = await anext(pieces, None)
        if piece is None or not 0 < len(data := piece.data) <= min(left, limits.CHUNK_BYTES):
            raise DataLoss(
                f"The part {part.name!r} does not have the size that was stated.", "CHECKPOINT_CORRUPT"
            )
        digest.update(data)
        left -= len(data)
        row = await asyncio.to_thread(checkpoint_parts.chunk_row, upload_id, part.name, number, data)
        await _store_chunk(stream, row)
    if digest.hexdigest() != part.sha256.lower():
        raise DataLoss(f"The part {part.name!r} does not match its digest.", "CHECKPOINT_CORRUPT")


async def _store_chunk(stream: Stream, row: dict[str, object]) -> None:
    await stream.write_without_turn(
        "chunks", lambda tx, _: tx.connection.execute(chunks.insert(), row).close()
    )


async def receive(stream: Stream, upload: Upload, pieces: AsyncIterator[_Piece]) -> None:
    """Store the bytes of an upload's parts. If they are not as described, the upload is discarded."""
    upload_id = upload.id
    try:
        for part in upload.checkpoint.parts:
            await _receive_part(stream, upload_id, checkpoint_parts.as_sent(part, upload.reuse), pieces)
        if await anext(pieces, None) is not None:
            raise DataLoss("More bytes came than the parts have.", "CHECKPOINT_CORRUPT")
    except BaseException:
        with contextlib.suppress(TaskyardError):  # If this fails too, the sweep finds the upload.
            await stream.database.write(
                upload.workspace_id, lambda tx: discard(tx, tx[UPLOADS].load([upload_id]))
            )
        raise


@streaming_rpc
async def upload_checkpoint(
    stream: Stream, pieces: AsyncIterator[pb.UploadCheckpointRequest]
) -> pb.UploadCheckpointResponse:
    """Store a checkpoint. It counts only once every part has matched its digest."""
    first = await anext(pieces, pb.UploadCheckpointRequest())
    if not first.HasField("checkpoint"):
        raise InvalidArgument("checkpoint: the first message must describe it.")
    limit = stream.settings.max_checkpoint_size
    upload = await stream.write(lambda tx, caller: _begin(tx, caller, first, limit))
    await receive(stream, upload, pieces)
    return pb.UploadCheckpointResponse(
        checkpoint=await stream.write(lambda tx, caller: _finish(tx, caller, upload.id))
    )


@streaming_rpc
async def download_checkpoint(stream: Stream, request: pb.DownloadCheckpointRequest) -> None:
    """Send one part of a checkpoint, a chunk at a time."""

    def locate(tx: Tx, caller: Caller) -> list[checkpoint_parts.Span]:
        upload = _require(tx, caller, request.checkpoint_id)
        if all(part.name != request.part for part in upload.checkpoint.parts):
            raise NotFound(f"The checkpoint has no part {headline(request.part)!r}.", "PART_NOT_FOUND")
        return checkpoint_parts.locate(
            tx, upload, request.part, 0, checkpoint_parts.size_of(upload, request.part)
        )

    def read(spans: list[checkpoint_parts.Span], tx: Tx, caller: Caller) -> bytes:
        _require(tx, caller, request.checkpoint_id)  # It may have been discarded in the meantime.
        return checkpoint_parts.read(tx, spans)

    for spans in checkpoint_parts.pages(await stream.read(locate)):
        await stream.send(
            pb.DownloadCheckpointResponse(data=await stream.read(functools.partial(read, spans)))
        )


@rpc
def get_checkpoint(tx: Tx, caller: Caller, request: pb.GetCheckpointRequest) -> pb.GetCheckpointResponse:
    """Describe one checkpoint."""
    return pb.GetCheckpointResponse(checkpoint=_require(tx, caller, request.checkpoint_id).checkpoint)


@rpc
def list_checkpoints(
    tx: Tx, caller: Caller, request: pb.ListCheckpointsRequest
) -> pb.ListCheckpointsResponse:
    """Give a page of a task's checkpoints, newest first."""
    task = find_task(tx, caller.workspace_id, request.task)
    found, token = page(tx[UPLOADS], request, [UPLOADS.c.task_id == task.id], newest_first=True)
    return pb.ListCheckpointsResponse(
        checkpoints=[upload.checkpoint for upload in found], next_page_token=token
    )
