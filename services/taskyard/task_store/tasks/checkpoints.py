"""Checkpoints: uploading, serving and discarding them. The store never looks inside their parts."""

import contextlib
import hashlib
import itertools
from collections.abc import AsyncIterator, Iterable

from sqlalchemy import exists, or_, select

from taskyard.core import issues, limits, names, times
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
from taskyard.task_store.api import checks, lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.schema import chunks
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.tasks import lifecycle
from taskyard.v1 import work_pb2 as pb
from taskyard.v1.task_pb2 import Attempt, Task

_KEPT_PER_TASK = 2  # the one before stands in for a corrupt one
_OFFERED = 3
_ABANDONED_AFTER = times.DAY


def find(tx: Tx, workspace_id: str, checkpoint_id: str) -> Upload | None:
    upload = tx.uploads.first(checkpoint_id=checkpoint_id)
    return upload if upload and upload.workspace_id == workspace_id else None


def _require(tx: Tx, caller: Caller, checkpoint_id: str) -> Upload:
    if upload := find(tx, caller.workspace_id, checkpoint_id):
        return upload
    raise NotFound(f"The checkpoint {headline(checkpoint_id)!r} is not stored.", "CHECKPOINT_NOT_FOUND")


def best_of_line(tx: Tx, line_id: str) -> list[pb.Checkpoint]:
    return [
        upload.checkpoint
        for upload in tx.uploads.by("-attempt_time", "-created", line_id=line_id, limit=_OFFERED)
    ]


def chunk(tx: Tx, upload: Upload, part: str, number: int) -> bytes:
    """Empty past the end of the part."""
    key = (chunks.c.upload_id == upload.id, chunks.c.part == part, chunks.c.number == number)
    return bytes(tx.connection.scalar(select(chunks.c.data).where(*key)) or b"")


def discard(tx: Tx, uploads: Iterable[Upload]) -> None:
    for upload in uploads:
        tx.connection.execute(chunks.delete().where(chunks.c.upload_id == upload.id))
        tx.uploads.delete(upload)


def record_work(tx: Tx, task: Task, attempt: Attempt, work: pb.Work) -> None:
    """Note a task's files, unless a later attempt has taken over."""
    if attempt.number != len(task.attempts):
        return
    task.work.CopyFrom(work)
    task.work.task_id, task.work.runtime_id = task.id, attempt.runtime_id
    line = tx.lines[task.line_id]
    if line.latest.task_id == task.id:
        line.work_task_id = task.id
        if work.checkpoint_id:
            line.unsaved_message = task.unsaved_message = ""
        tx.lines.save(line)
    tx.tasks.save(task)


def _fence(tx: Tx, caller: Caller, checkpoint: pb.Checkpoint) -> tuple[Task, Attempt]:
    if found := lifecycle.attempt_on(tx, caller.workspace_id, checkpoint.work.runtime_id, checkpoint.attempt):
        return found
    raise FailedPrecondition("That attempt did not run on that runtime.", "NOT_YOUR_ATTEMPT")


def _begin(tx: Tx, caller: Caller, checkpoint: pb.Checkpoint, limit: int) -> Upload:
    task, attempt = _fence(tx, caller, checkpoint)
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
    upload = Upload(workspace_id=caller.workspace_id, checkpoint=checkpoint)
    stored = upload.checkpoint
    stored.workspace_id, stored.line_id = caller.workspace_id, task.line_id
    stored.work.task_id, stored.work.checkpoint_id = task.id, checkpoint.id
    stored.attempt_time.CopyFrom(attempt.dispatch_time)
    return tx.uploads.add(upload)


def _finish(tx: Tx, caller: Caller, upload_id: str) -> pb.Checkpoint:
    upload = tx.uploads[upload_id]
    checkpoint = upload.checkpoint
    if earlier := find(tx, caller.workspace_id, checkpoint.id):
        discard(tx, [upload])
        return earlier.checkpoint
    task, attempt = _fence(tx, caller, checkpoint)
    upload.complete = True
    checkpoint.create_time.CopyFrom(times.timestamp(tx.now))
    tx.uploads.save(upload)
    line = tx.lines[task.line_id]
    line.has_checkpoints = True
    tx.lines.save(line)
    if not attempt.HasField("exit_time"):  # the last report has the last word
        record_work(tx, task, attempt, checkpoint.work)
        tx.tasks.updated(task, "A checkpoint was stored.")
    older = tx.uploads.by("-attempt_time", "-created", task_id=task.id)[_KEPT_PER_TASK:]
    discard(tx, (old for old in older if old.checkpoint.id != task.work.checkpoint_id))
    return checkpoint


async def _receive_part(
    stream: Stream, upload_id: str, part: pb.CheckpointPart, pieces: AsyncIterator[pb.UploadCheckpointRequest]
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
        await _store_chunk(
            stream, {"upload_id": upload_id, "part": part.name, "number": number, "data": data}
        )
    if digest.hexdigest() != part.sha256.lower():
        raise DataLoss(f"The part {part.name!r} does not match its digest.", "CHECKPOINT_CORRUPT")


async def _store_chunk(stream: Stream, row: dict[str, object]) -> None:
    await stream.write(lambda tx, _: tx.connection.execute(chunks.insert(), row).close())


@streaming_rpc
async def upload_checkpoint(
    stream: Stream, pieces: AsyncIterator[pb.UploadCheckpointRequest]
) -> pb.UploadCheckpointResponse:
    first = await anext(pieces, pb.UploadCheckpointRequest())
    if not first.HasField("checkpoint"):
        raise InvalidArgument("checkpoint: the first message must describe it.")
    limit = stream.settings.max_checkpoint_size
    upload_id = await stream.write(lambda tx, caller: _begin(tx, caller, first.checkpoint, limit).id)
    try:
        for part in first.checkpoint.parts:
            await _receive_part(stream, upload_id, part, pieces)
        if await anext(pieces, None) is not None:
            raise DataLoss("More bytes came than the parts have.", "CHECKPOINT_CORRUPT")
    except BaseException:
        with contextlib.suppress(TaskyardError):  # the sweep will find it
            await stream.database.write(lambda tx: discard(tx, tx.uploads.load([upload_id])))
        raise
    return pb.UploadCheckpointResponse(
        checkpoint=await stream.write(lambda tx, caller: _finish(tx, caller, upload_id))
    )


@streaming_rpc
async def download_checkpoint(stream: Stream, request: pb.DownloadCheckpointRequest) -> None:
    def read(tx: Tx, caller: Caller) -> bytes:
        upload = _require(tx, caller, request.checkpoint_id)
        if all(part.name != request.part for part in upload.checkpoint.parts):
            raise NotFound(f"The checkpoint has no part {headline(request.part)!r}.", "PART_NOT_FOUND")
        return chunk(tx, upload, request.part, number)

    number = 0
    while data := await stream.read(read):
        await stream.send(pb.DownloadCheckpointResponse(data=data))
        number += 1


@rpc
def get_checkpoint(tx: Tx, caller: Caller, request: pb.GetCheckpointRequest) -> pb.GetCheckpointResponse:
    return pb.GetCheckpointResponse(checkpoint=_require(tx, caller, request.checkpoint_id).checkpoint)


@rpc
def list_checkpoints(
    tx: Tx, caller: Caller, request: pb.ListCheckpointsRequest
) -> pb.ListCheckpointsResponse:
    task = lookup.task(tx, caller.workspace_id, request.task)
    found, token = page(tx.uploads, request, [tx.uploads.c.task_id == task.id], newest_first=True)
    return pb.ListCheckpointsResponse(
        checkpoints=[upload.checkpoint for upload in found], next_page_token=token
    )


def trim(tx: Tx, before: int, limit: int) -> int:
    """Discard old checkpoints that no unfinished task, open issue or chat can still need."""
    upload, task, issue = tx.uploads.c, tx.tasks.c, tx.issues.c
    open_issue = exists().where(
        issue.id == task.issue_id, issue.status.not_in([issues.COMPLETED, issues.ARCHIVED])
    )
    chat = exists().where(tx.chats.c.id == task.chat_id)
    later = tx.uploads.kind.table.alias().c
    outranked = exists().where(later.line_id == upload.line_id, later.attempt_time > upload.attempt_time)
    in_use = or_(task.status.in_(rules.OPEN), open_issue, chat & ~outranked.correlate(tx.uploads.kind.table))
    needed = exists().where(task.id == upload.task_id, in_use)
    expired = tx.uploads.where(upload.created < before, upload.task_id.is_not(None), ~needed, limit=limit)
    abandoned = tx.uploads.where(
        upload.created < tx.now - _ABANDONED_AFTER, upload.task_id.is_(None), limit=limit
    )
    discard(tx, [*expired, *abandoned])
    return len(expired) + len(abandoned)
