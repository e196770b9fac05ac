"""Storing files, attaching them to issues and comments, and discarding them."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import ColumnElement, select

from taskyard.core import attachments as rules
from taskyard.core import limits, times
from taskyard.core.errors import DataLoss, FailedPrecondition, NotFound, ResourceExhausted
from taskyard.core.text import format_size, headline
from taskyard.task_store.calls import lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db import paging, trash
from taskyard.task_store.db.duties import Duty
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.threads.tables import ATTACHMENTS, attachment_chunks
from taskyard.task_store.threads.thread import Thread
from taskyard.v1 import attachment_pb2 as pb

_UNATTACHED_KEPT = times.DAY


def find(tx: Tx, workspace_id: str, typed: str) -> pb.Attachment:
    """The attachment that a user means by an ID or a prefix."""
    if found := lookup.by_prefix(tx[ATTACHMENTS], workspace_id, typed):
        return found
    raise NotFound(
        f"There is no attachment {headline(typed)!r}. An upload that is not attached lasts a day.",
        "ATTACHMENT_NOT_FOUND",
    )


def of_thread(tx: Tx, thread_id: str) -> list[pb.Attachment]:
    """The files of an issue or a chat and of its comments, oldest first."""
    return tx[ATTACHMENTS].by("created", thread_id=thread_id)


def attach(tx: Tx, thread: Thread, uploads: Sequence[str], comment_id: str = "") -> list[pb.Attachment]:
    """Attach the uploads with these IDs to a comment, or else to the thread's own record, and return them."""
    if not uploads:
        return []
    earlier = of_thread(tx, thread.id)
    _check_room(len(earlier) + len(uploads), 0)
    found = {each.id: each for each in (find(tx, thread.workspace_id, typed) for typed in uploads)}
    _check_room(0, sum(each.size for each in (*earlier, *found.values())))
    for each in found.values():
        if each.issue_id or each.chat_id:
            raise FailedPrecondition(
                f"The file {each.name!r} is attached elsewhere already; upload it again.", "ALREADY_ATTACHED"
            )
        setattr(each, thread.field, thread.id)
        each.comment_id = comment_id
        tx[ATTACHMENTS].save(each)
    return list(found.values())


def _check_room(count: int, size: int) -> None:
    if count > limits.ATTACHMENTS_PER_THREAD or size > limits.ATTACHMENT_BYTES_PER_THREAD:
        raise ResourceExhausted(
            f"An issue or a chat holds up to {limits.ATTACHMENTS_PER_THREAD} attachments, of "
            f"{format_size(limits.ATTACHMENT_BYTES_PER_THREAD)} in all; attach less, or delete some.",
            "TOO_MANY_ATTACHMENTS",
        )


def discard(tx: Tx, condition: ColumnElement[bool]) -> None:
    """Delete the attachments that meet a condition. The caller sees to the records that list them."""
    if found := tx[ATTACHMENTS].where(condition):
        trash.put(tx, attachment_chunks.c.attachment_id, select(ATTACHMENTS.c.id).where(condition))
        for each in found:
            tx[ATTACHMENTS].delete(each)
        tx.wake_dispatch()  # A task may have been waiting for a runtime that takes attachments.


def sweep() -> Duty[pb.Attachment]:
    """The duty that deletes the uploads which were never attached."""
    c = ATTACHMENTS.c
    return Duty(
        ATTACHMENTS,
        lambda tx: c.unattached_since < tx.now - _UNATTACHED_KEPT,
        lambda tx, upload: discard(tx, c.id == upload.id),
    )


@rpc
def upload_attachment(
    tx: Tx, caller: Caller, request: pb.UploadAttachmentRequest
) -> pb.UploadAttachmentResponse:
    """Store a file that an issue or a comment is about to name."""
    name, data = rules.tidy_name(request.name), request.data
    rules.check_size(name, len(data))
    attachment = pb.Attachment(
        workspace_id=caller.workspace_id,
        name=name,
        size=len(data),
        sha256=hashlib.sha256(data).hexdigest(),
        media_type=rules.media_type(data),
        author=caller.author,
    )
    tx[ATTACHMENTS].add(attachment)
    owner = {"attachment_id": attachment.id, "workspace_id": caller.workspace_id}
    # An empty file has one empty chunk, so that a missing chunk always means damage.
    for start in range(0, len(data) or 1, limits.CHUNK_BYTES):
        chunk = {"start": start, "data": data[start : start + limits.CHUNK_BYTES]}
        tx.connection.execute(attachment_chunks.insert(), owner | chunk)
    return pb.UploadAttachmentResponse(attachment=attachment)


@rpc
def download_attachment(
    tx: Tx, caller: Caller, request: pb.DownloadAttachmentRequest
) -> pb.DownloadAttachmentResponse:
    """Give one chunk of a file."""
    attachment, c = find(tx, caller.workspace_id, request.attachment), attachment_chunks.c
    start = paging.decode(request.page_token, int)[0] if request.page_token else 0
    data = tx.connection.scalar(select(c.data).where(c.attachment_id == attachment.id, c.start == start))
    if data is None:
        raise DataLoss(
            f"The attachment {attachment.id[:8]} has no bytes from {start:,} on.", "DAMAGED_RECORD"
        )
    end = start + len(data)
    return pb.DownloadAttachmentResponse(
        attachment=attachment,
        data=bytes(data),
        next_page_token=paging.encode(end) if end < attachment.size else "",
    )
