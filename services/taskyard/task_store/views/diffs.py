"""Diffs, served from the parts that runtimes put in checkpoints."""

from taskyard.core import limits
from taskyard.core.branches import require_latest
from taskyard.core.errors import FailedPrecondition, InvalidArgument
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


def _subject(tx: Tx, caller: Caller, request: pb.GetDiffRequest) -> tuple[pb.Work, str]:
    if request.task:
        part = "total.diff" if request.total else "task.diff"
        return find_task(tx, caller.workspace_id, request.task).work, part
    if not request.issue:
        raise InvalidArgument("Name a task or an issue.")
    issue = find_issue(tx, caller.workspace_id, request.issue)
    shown = Issue(number=issue.number, status=issue.status, branches=branches.of(tx, issue))
    return tx[TASKS][require_latest(shown).work.task_id].work, "total.diff"


@rpc
def get_diff(tx: Tx, caller: Caller, request: pb.GetDiffRequest) -> pb.GetDiffResponse:
    """Give a page of what one task changed, or of all that an issue's work changes."""
    work, part = _subject(tx, caller, request)
    if not work.task_id:
        raise FailedPrecondition("No files have been saved for it yet.", "NO_WORK")
    # Later pages stay with the checkpoint of the first, though a running task may store newer ones.
    number, checkpoint_id = (
        paging.decode(request.page_token, int, str) if request.page_token else (0, work.checkpoint_id)
    )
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
    start, size = max(number, 0) * limits.CHUNK_BYTES, checkpoint_parts.size_of(upload, part)
    end = min(start + limits.CHUNK_BYTES, size)
    return pb.GetDiffResponse(
        work=work,
        patch=checkpoint_parts.read(tx, checkpoint_parts.locate(tx, upload, part, start, end)),
        next_page_token=paging.encode(number + 1, checkpoint_id) if end < size else "",
    )
