"""A person takes an issue over, which holds its agents off, and hands it back with their own work."""

from collections.abc import AsyncIterator

from taskyard.core import access, dependencies, limits, prompts, takeovers, tasks, times
from taskyard.core import branches as states
from taskyard.core import issues as rules
from taskyard.core.enums import word
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.internal.v1.records_pb2 import Upload, WorkLine
from taskyard.task_store.access import agents
from taskyard.task_store.calls import checks, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, branches, status, work
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.tables import CLAIMS, LINES, TASKS, UPLOADS
from taskyard.task_store.queue.tasks import checkpoints, lifecycle, pausing, set_points
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import waking
from taskyard.v1 import takeover_pb2 as pb
from taskyard.v1.comment_pb2 import COMMENT_KIND_MESSAGE
from taskyard.v1.issue_pb2 import Issue, IssueStatus, Takeover
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP, TASK_SOURCE_HAND_BACK, Task
from taskyard.v1.work_pb2 import Checkpoint, Work


@rpc
def take_issue(tx: Tx, caller: Caller, request: pb.TakeIssueRequest) -> pb.TakeIssueResponse:
    """Stop an issue's running tasks at no cost, and let none start until it is handed back."""
    checks.text("clone", request.clone, 4 * limits.KIB)
    issue = find_issue(tx, caller.workspace_id, request.issue)
    if dependencies.has_ended(issue):
        ended = word(IssueStatus.DESCRIPTOR, issue.status)
        raise FailedPrecondition(
            f"Issue {issue.number} is {ended}, so it cannot be taken over.", "ISSUE_ENDED"
        )
    assignee.require(issue, "taken over")
    if not takeovers.is_holder(issue, caller.author):
        takeovers.refuse_if_held(issue)
    elif request.clone in ("", issue.takeover.clone):
        return pb.TakeIssueResponse(issue=issue)
    if not (line := _line(tx, issue)):
        raise FailedPrecondition(f"{issue.assignee} has not begun issue {issue.number} yet.", "NO_WORK")
    if line.unsaved_message:
        raise FailedPrecondition(f"Its files are not in the store. {line.unsaved_message}", "WORK_NOT_STORED")

    if not issue.HasField("takeover"):
        work.person_stepped_in(tx, issue)
        waking.post_notice(tx, work.IssueThread(issue), f"{caller.name} took the issue over.")
    issue.takeover.CopyFrom(
        Takeover(id=new_id(), holder=caller.author, clone=request.clone, time=times.timestamp(tx.now))
    )
    tx[ISSUES].updated(issue, f"{caller.name} took it over.")
    for task in open_tasks(tx, issue_id=issue.id):
        if task.status != tasks.QUEUED:
            pausing.stop_run(tx, task, f"{caller.name} took the issue over.")
    return pb.TakeIssueResponse(issue=issue)


def _line(tx: Tx, issue: Issue) -> WorkLine | None:
    """The assignee's present line of work, once a task of it has been dispatched."""
    latest = tx[TASKS].first("-created", lane=_lane(issue))
    return tx[LINES].get(latest.line_id) if latest else None


def _lane(issue: Issue) -> str:
    return tasks.lane(Task(issue_id=issue.id, agent=issue.assignee))


def _is_still_running(tx: Tx, issue: Issue) -> bool:
    """Whether any agent's tool has yet to end. One that was only mentioned may still add to the result."""
    held = tx[TASKS].load(claim.attempt.task_id for claim in tx[CLAIMS].of_workspace(issue.workspace_id))
    return any(task.issue_id == issue.id for task in held)


def _held_issue(tx: Tx, caller: Caller, typed: str) -> tuple[Issue, WorkLine]:
    issue = find_issue(tx, caller.workspace_id, typed)
    if not (issue.HasField("takeover") and (line := _line(tx, issue))):
        raise FailedPrecondition(f"Nobody holds issue {issue.number}.", "NOT_TAKEN_OVER")
    return issue, line


def _latest_files(tx: Tx, issue: Issue, line: WorkLine) -> Task | None:
    """The task with the assignee's files, or with the issue's result if another agent has added to them."""
    own, result = tx[TASKS].get(line.work_task_id), tx[TASKS].get(issue.work.task_id)
    unfinished = (each for each in branches.of(tx, issue) if each.state != states.RESULT)
    is_ahead = any(each.work.task_id == line.work_task_id for each in unfinished)
    return own if own and (is_ahead or not result or result.line_id == line.id) else result


@rpc
def get_taken_work(tx: Tx, caller: Caller, request: pb.GetTakenWorkRequest) -> pb.GetTakenWorkResponse:
    """Name the checkpoints with a held issue's files and session, once its agents' tools have ended."""
    issue, line = _held_issue(tx, caller, request.issue)
    if _is_still_running(tx, issue):
        return pb.GetTakenWorkResponse()
    maker = _latest_files(tx, issue, line)
    if not (maker and (upload := checkpoints.find(tx, issue.workspace_id, maker.work.checkpoint_id))):
        why = line.unsaved_message or f"{issue.assignee} has saved none."
        raise FailedPrecondition(f"The store has no files of issue {issue.number}. {why}", "WORK_NOT_STORED")
    stored = checkpoints.best_of_line(tx, line.id)
    session = next((each for each in stored if each.session_id and each.session_id == line.session_id), None)
    return pb.GetTakenWorkResponse(ready=True, files=upload.checkpoint, session=session)


def _refuse_others(issue: Issue, caller: Caller) -> None:
    if not takeovers.is_holder(issue, caller.author):
        raise FailedPrecondition(
            f"Issue {issue.number} is held by {takeovers.who_and_where(issue)}, who must hand it back.",
            "TAKEN_OVER",
        )


@streaming_rpc
async def upload_hand_back(
    stream: Stream, pieces: AsyncIterator[pb.UploadHandBackRequest]
) -> pb.UploadHandBackResponse:
    """Store the holder's files and session. They count only once HandBackIssue names them."""
    first = await anext(pieces, pb.UploadHandBackRequest())
    given = first.checkpoint
    if not given.work.repositories:
        raise InvalidArgument("checkpoint: the first message must describe it, with its work.")

    def begin(tx: Tx, caller: Caller) -> tuple[Upload, str]:
        issue, _ = _held_issue(tx, caller, first.issue)
        _refuse_others(issue, caller)
        checkpoint = Checkpoint(id=new_id())
        checks.copy_fields(given, checkpoint, ["work", "parts", "session_id", "provider"])
        checkpoints.check_description(checkpoint, stream.settings.max_checkpoint_size)
        return tx[UPLOADS].add(
            Upload(workspace_id=issue.workspace_id, checkpoint=checkpoint)
        ), issue.takeover.id

    def finish(tx: Tx, caller: Caller) -> None:
        received = tx[UPLOADS][upload.id]
        received.takeover_id = takeover_id
        tx[UPLOADS].save(received)

    upload, takeover_id = await stream.write(begin)
    await checkpoints.receive(stream, upload, pieces)
    await stream.write(finish)
    return pb.UploadHandBackResponse(upload_id=upload.id)


@rpc
def hand_back_issue(tx: Tx, caller: Caller, request: pb.HandBackIssueRequest) -> pb.HandBackIssueResponse:
    """Let an issue's agents go on: from the holder's upload, or else from where they were stopped."""
    checks.text("note", request.note, limits.COMMENT_BYTES)
    issue, line = _held_issue(tx, caller, request.issue)
    may_release = access.is_admin(caller.kind) or issue.owner in ("", caller.person)
    if request.upload_id or not may_release:
        _refuse_others(issue, caller)
    thread = work.IssueThread(issue)
    if request.upload_id:
        _go_on_from(tx, caller, issue, line, _upload_of(tx, issue, request.upload_id))
    else:
        waking.post_notice(tx, thread, f"{caller.name} handed the issue back unchanged.")
    _release(tx, issue, f"{caller.name} handed it back.")
    if request.note.strip():
        waking.post(tx, thread, caller.author, request.note, COMMENT_KIND_MESSAGE)
    going_on = tx[TASKS].first("created", lane=_lane(issue), status=tasks.QUEUED)
    return pb.HandBackIssueResponse(issue=issue, task=going_on)


def _upload_of(tx: Tx, issue: Issue, upload_id: str) -> Upload:
    upload = lookup.by_id(tx[UPLOADS], issue.workspace_id, upload_id)
    if not (upload and upload.takeover_id):
        raise InvalidArgument("upload_id: there is no such finished upload; send it again.")
    if upload.takeover_id != issue.takeover.id:
        where = takeovers.who_and_where(issue)
        raise FailedPrecondition(f"Issue {issue.number} has been taken again, by {where}.", "WRONG_CLONE")
    if _is_still_running(tx, issue):
        raise FailedPrecondition("An agent's tool has not ended yet; try again in a moment.")
    return upload


def _go_on_from(tx: Tx, caller: Caller, issue: Issue, line: WorkLine, upload: Upload) -> None:
    """Record the holder's work on the assignee's line, and queue a task in place of those that waited."""
    agent = agents.CATALOG.find(tx, issue.workspace_id, issue.assignee).name
    taken, result = _latest_files(tx, issue, line), tx[TASKS].get(issue.work.task_id)
    if taken and not _starts_from(upload.checkpoint.work, taken.work):
        taken = _note_late_work(tx, issue, line, taken)
    sequel = work.task_for(issue, agent, TASK_SOURCE_FOLLOW_UP)
    sequel.prompt = prompts.HAND_BACK_PROMPT
    for waiting in tx[TASKS].by(lane=_lane(issue), status=tasks.QUEUED):
        sequel.taken_task_id = sequel.taken_task_id or waiting.taken_task_id
    assignee.supersede(tx, issue, sequel, "The issue was handed back, and a new task goes on with it.")

    own = work.task_for(issue, agent, TASK_SOURCE_HAND_BACK)
    changed = sum(share.task_changes.files_changed for share in upload.checkpoint.work.repositories)
    own.output = f"{caller.name} handed the issue back, with changes to {changed} file{'s' * (changed != 1)}."
    own.input_task_ids[:] = [taken.id] if taken else []
    set_points.record(tx, own, upload, line.id)
    waking.post_notice(tx, work.IssueThread(issue), own.output)
    # A result that the holder did not have stays the result, so that the next task merges it in.
    if not result or result.line_id == line.id or result.id in own.input_task_ids:
        issue.work.CopyFrom(own.work)
    if issue.status != rules.IN_PROGRESS:
        status.move(tx, issue, rules.TODO)
    lifecycle.queue(tx, sequel)


def _starts_from(returned: Work, stored: Work) -> bool:
    """Whether the holder had these files. A runtime that was away may have sent them after the take."""
    known = {each.name: (each.start_commit, states.tip(each)) for each in returned.repositories}
    return all(states.tip(each) in known.get(each.name, ()) for each in stored.repositories)


def _note_late_work(tx: Tx, issue: Issue, line: WorkLine, late: Task) -> Task | None:
    """Return the task that the holder's work counts as following. Another agent's is merged in later."""
    if late.line_id != line.id:
        return tx[TASKS].get(line.work_task_id)
    notice = (
        f"The last files of {late.agent} arrived after the issue was taken, so the work goes on without "
        f"them. `taskyard task diff {late.id[:8]}` shows them."
    )
    waking.post_notice(tx, work.IssueThread(issue), notice)
    return late


def _release(tx: Tx, issue: Issue, why: str) -> None:
    issue.ClearField("takeover")
    tx[ISSUES].updated(issue, why)
    parking.unpark(tx, issue.workspace_id, TASKS.c.issue_id == issue.id)


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """End a takeover when the issue has ended, as by a merge on a forge, or has lost its assignee."""
    issue = fact.issue
    if issue.HasField("takeover") and (dependencies.has_ended(issue) or not issue.assignee):
        _release(tx, issue, "Its takeover has ended.")
