"""Returning an issue's files and session to the end of an earlier task."""

from taskyard.core import issues as rules
from taskyard.core import tasks, times
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, branches, status, sub_issues, work
from taskyard.task_store.issues.actions import step_in, task_of
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import CLAIMS, LINES, TASKS
from taskyard.task_store.queue.tasks import checkpoints, set_points
from taskyard.task_store.threads import waking
from taskyard.v1 import takeover_pb2 as pb
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_REWIND, Task


@rpc
def rewind_issue(tx: Tx, caller: Caller, request: pb.RewindIssueRequest) -> pb.RewindIssueResponse:
    """Begin a new line of work for the assignee, with the files and the session that a task ended with."""
    issue = step_in(tx, caller, request.issue)
    assignee.require(issue, "rewound")
    if not request.task_id.strip():
        raise InvalidArgument("task_id: name the task to go back to.")
    target = task_of(tx, issue, request.task_id)
    upload = _end_of(tx, issue, target)
    left_behind = branches.replaced_by_rerun(tx, target)
    if left_behind:
        _have_restored(tx, tx[TASKS][left_behind.work.task_id].line_id)

    notice = f"{caller.name} rewound the issue to the end of task {target.id[:8]}. Later work is set aside."
    task = work.task_for(issue, target.agent, TASK_SOURCE_REWIND)
    assignee.supersede(tx, issue, task, "The issue was rewound.")
    task.output, task.input_task_ids[:], task.comment_ids[:] = notice, [target.id], []
    set_points.record(tx, task, set_points.copy_of(tx, upload))
    _describe_session(tx, task)
    waking.post_notice(tx, work.IssueThread(issue), notice)

    issue.work.CopyFrom(task.work)
    issue.ClearField("check_result")
    if target.HasField("check_result"):
        issue.check_result.CopyFrom(target.check_result)
        task.check_result.CopyFrom(target.check_result)
        tx[TASKS].save(task)
    tx[ISSUES].save(issue)
    if not _was_finished(tx, target):
        status.move(tx, issue, rules.TODO, f"It was rewound to task {target.id[:8]}, which is unfinished.")
    elif any(each.forge and each.pull_request for each in work.repository_settings(tx, issue)):
        # Otherwise the open pull request would go on to be merged, with the work that is set aside.
        assignee.publish(tx, issue, task)
        status.move(tx, issue, rules.TODO)
    else:
        assignee.follow(tx, issue, task, rules.Event.SUCCEEDED)
    sub_issues.catch_up(tx, issue)
    return pb.RewindIssueResponse(issue=issue, task=task, replaced=left_behind)


def _end_of(tx: Tx, issue: Issue, target: Task) -> Upload:
    """The checkpoint that a task ended with, or an error that says why one cannot go back to it."""
    name = f"task {target.id[:8]}"
    if not rules.is_assignees(issue, target):
        raise FailedPrecondition(
            f"The {name} is {target.agent}'s; name one of the issue's assignee, {issue.assignee}."
        )
    if target.status in tasks.OPEN or tx[CLAIMS].first(task_id=target.id):
        raise FailedPrecondition(f"The {name} has not ended; name an earlier one, or wait for it.")
    if not (upload := checkpoints.find(tx, issue.workspace_id, target.work.checkpoint_id)):
        raise FailedPrecondition(f"The store does not have the files of {name}.", "WORK_NOT_STORED")
    return upload


def _was_finished(tx: Tx, task: Task) -> bool:
    """Whether an agent completed these files, so that they have passed the check and can be reviewed."""
    while task.source == TASK_SOURCE_REWIND and (earlier := tx[TASKS].get(task.input_task_ids[0])):
        task = earlier
    return task.status == tasks.COMPLETED and bool(task.attempts)


def _have_restored(tx: Tx, line_id: str) -> None:
    """Have the old line restored if it is ever taken back, since a runtime may keep one copy of a session."""
    line = tx[LINES][line_id]
    if line.saved:
        line.ClearField("runtime_id")
        tx[LINES].save(line)


def _describe_session(tx: Tx, task: Task) -> None:
    """Note whose the rewound session is, and keep from it the comments that led to the work set aside."""
    line = tx[LINES][task.line_id]
    attempts = branches.answerer(tx, task).attempts
    line.fallback = attempts[-1].fallback if attempts else ""
    line.seen_time.CopyFrom(times.timestamp(tx.stamp()))
    if not line.session_id:
        line.session_notice = "The issue was rewound and no session was stored, so this is a fresh one."
    tx[LINES].save(line)
