"""Diffs, served from the parts that runtimes put in checkpoints."""

from contextlib import suppress

from google.protobuf.message import DecodeError

from taskyard.core import limits, patches
from taskyard.core.branches import require_latest
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db import paging
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import branches
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.queue.tables import RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import checkpoint_parts, checkpoints
from taskyard.task_store.queue.tasks.queries import find_task
from taskyard.v1 import work_pb2 as pb
from taskyard.v1.issue_pb2 import Issue

_Request = pb.GetDiffRequest | pb.GetChangedFilesRequest


def _latest_work(tx: Tx, caller: Caller, request: _Request) -> pb.Work:
    if request.task:
        return find_task(tx, caller.workspace_id, request.task).work
    if not request.issue:
        raise InvalidArgument("Name a task or an issue.")
    issue = find_issue(tx, caller.workspace_id, request.issue)
    shown = Issue(number=issue.number, status=issue.status, branches=branches.of(tx, issue))
    return tx[TASKS][require_latest(shown).work.task_id].work


def _find(tx: Tx, caller: Caller, request: _Request) -> tuple[pb.Work, Upload, int]:
    """The work that a request means, the upload that holds it, and the number in its page token."""
    work = _latest_work(tx, caller, request)
    if not work.task_id:
        raise FailedPrecondition("No files have been saved for it yet.", "NO_WORK")
    # Later pages stay with the checkpoint of the first, though a running task may store newer ones.
    number, checkpoint_id = 0, request.checkpoint_id or work.checkpoint_id
    if request.page_token:
        number, checkpoint_id = paging.decode(request.page_token, int, str)
    upload = checkpoints.find(tx, caller.workspace_id, checkpoint_id)
    if not upload or upload.checkpoint.attempt.task_id != work.task_id:
        runtime = tx[RUNTIMES].get(work.runtime_id)
        where = f"only on the runtime {runtime.name}" if runtime and not checkpoint_id else "no longer stored"
        branch = (
            f", on the branch {work.repositories[0].branch}"
            if work.repositories and not checkpoint_id
            else ""
        )
        raise FailedPrecondition(f"Its files are {where}{branch}.", "WORK_NOT_STORED")
    return work if checkpoint_id == work.checkpoint_id else upload.checkpoint.work, upload, number


def _is_total(request: _Request) -> bool:
    return request.total or not request.task


def _read(tx: Tx, upload: Upload, part: str, start: int, size: int) -> bytes:
    end = min(start + size, checkpoint_parts.size_of(upload, part))
    return checkpoint_parts.read(tx, checkpoint_parts.locate(tx, upload, part, start, end))


@rpc
def get_diff(tx: Tx, caller: Caller, request: pb.GetDiffRequest) -> pb.GetDiffResponse:
    """Give a page of what one task changed, or of all that an issue's work changes."""
    work, upload, number = _find(tx, caller, request)
    part, start = patches.PATCH_PARTS[_is_total(request)], number * limits.CHUNK_BYTES
    has_more = start + limits.CHUNK_BYTES < checkpoint_parts.size_of(upload, part)
    return pb.GetDiffResponse(
        work=work,
        patch=_read(tx, upload, part, start, limits.CHUNK_BYTES),
        next_page_token=paging.encode(number + 1, upload.checkpoint.id) if has_more else "",
    )


def _all_files(tx: Tx, work: pb.Work, upload: Upload, total: bool) -> list[pb.FileChange]:
    if listing := _read(tx, upload, patches.LISTING_PARTS[total], 0, limits.DIFF_BYTES):
        with suppress(DecodeError):  # The patch names the files too.
            return list(pb.DiffSummary.FromString(listing).files)
    listed, count = [], 0
    for each in work.repositories:
        summary = each.total_changes if total else each.task_changes
        listed += patches.in_folder(patches.folder_of(work, each), summary.files)
        count += summary.files_changed
    if len(listed) >= count:
        return listed
    # A runtime of release 0.1.0 listed only the first files, so its patch must name the others.
    return patches.complete(listed, _read(tx, upload, patches.PATCH_PARTS[total], 0, limits.DIFF_BYTES))


@rpc
def get_changed_files(
    tx: Tx, caller: Caller, request: pb.GetChangedFilesRequest
) -> pb.GetChangedFilesResponse:
    """Give a page of the files that a diff changes."""
    work, upload, start = _find(tx, caller, request)
    files = _all_files(tx, work, upload, _is_total(request))
    end = start + max(len(patches.fitting(files[start:], limits.CHUNK_BYTES)), 1)
    return pb.GetChangedFilesResponse(
        files=files[start:end],
        next_page_token=paging.encode(end, upload.checkpoint.id) if end < len(files) else "",
        work=work,
    )
