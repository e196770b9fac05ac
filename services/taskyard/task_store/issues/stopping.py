"""Stopping an issue's work, and going on with work that has stopped. Neither loses a session or a file."""

from taskyard.core import dependencies, tasks
from taskyard.core import issues as rules
from taskyard.core.errors import FailedPrecondition
from taskyard.core.remedies import Remedy
from taskyard.task_store.access import agents
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import branches, budgets, status, work
from taskyard.task_store.issues.actions import step_in, task_of
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tasks import lifecycle, outcomes
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import inbox, questions
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP, TASK_SOURCE_MENTION, Task


@rpc
def cancel_issue(tx: Tx, caller: Caller, request: pb.CancelIssueRequest) -> pb.CancelIssueResponse:
    """Cancel an issue's unfinished tasks, and close its questions."""
    issue = step_in(tx, caller, request.issue, even_if_held=True)
    why = f"It was cancelled by {caller.name}."
    unfinished = open_tasks(tx, issue_id=issue.id)
    was_asking = bool(issue.assignee and questions.still_open(tx, issue.id, issue.assignee))
    if issue.HasField("plan"):
        driver(tx).cancel(tx, issue, why)
    for task in unfinished:
        if task.status in tasks.OPEN:
            outcomes.cancel(tx, task, why)
    questions.close(tx, questions.still_open(tx, issue.id))
    # An issue that waited for an answer, or for its sub-issues, has no task whose end would move it.
    if (was_asking and issue.status == rules.REVIEW_PENDING) or dependencies.awaits_sub_issues(issue):
        status.move(tx, issue, rules.TODO, why)
    return pb.CancelIssueResponse(issue=issue, task_ids=[task.id for task in unfinished])


@rpc
def continue_issue(tx: Tx, caller: Caller, request: pb.ContinueIssueRequest) -> pb.ContinueIssueResponse:
    """Go on with work that failed or was cancelled, in its session and its files."""
    issue = step_in(tx, caller, request.issue)
    _make_room(tx, issue, may_raise=request.raise_cap)
    named = task_of(tx, issue, request.task_id) if request.task_id else None
    if named.source in tasks.WORKFLOW_SOURCES if named else issue.workflow and issue.status == rules.ERROR:
        driver(tx).resume(tx, issue)
        return pb.ContinueIssueResponse(issue=issue)
    last = _task_to_continue(tx, issue, named)
    task = last if last.status in tasks.OPEN else _queue_sequel(tx, issue, last)
    return pb.ContinueIssueResponse(issue=issue, task=task)


def _make_room(tx: Tx, issue: pb.Issue, *, may_raise: bool) -> None:
    if not (cap := rules.reached_cap(issue)):
        return
    if not may_raise:
        command = Remedy.CONTINUE_OVER_CAP.command(issue=issue.number)
        raise FailedPrecondition(
            f"Issue {issue.number} has reached its cap of {cap}; `{command}` allows as much again.",
            "CAP_REACHED",
        )
    rules.raise_reached_caps(issue)
    tx[ISSUES].updated(issue)
    budgets.cap_changed(tx, issue)


def _task_to_continue(tx: Tx, issue: pb.Issue, named: Task | None) -> Task:
    """An agent's last task if that has stopped, the assignee's first; or else one that goes on already."""
    last_of_lane = {tasks.lane(task): task for task in branches.tasks_outside_workflow(tx, issue)}
    candidates = [last_of_lane[tasks.lane(named)]] if named else list(last_of_lane.values())[::-1]
    if named and named.line_id != candidates[0].line_id:
        raise FailedPrecondition(
            f"A rerun has replaced task {named.id[:8]}; see `taskyard issue get {issue.number}`.",
            "NOTHING_STOPPED",
        )
    candidates.sort(key=lambda task: (task.status not in tasks.STOPPED, not rules.is_assignees(issue, task)))
    for task in candidates:
        if task.status != tasks.COMPLETED or (issue.status == rules.TODO and rules.is_assignees(issue, task)):
            return task
    raise FailedPrecondition(
        f"Nothing on issue {issue.number} has failed or been cancelled; to ask for more, comment on it.",
        "NOTHING_STOPPED",
    )


def _queue_sequel(tx: Tx, issue: pb.Issue, stopped: Task) -> Task:
    agent = agents.CATALOG.find(tx, issue.workspace_id, stopped.agent).name
    drives = rules.is_assignees(issue, stopped) and (
        rules.drives(issue, stopped) or issue.status == rules.TODO
    )
    task = work.task_for(issue, agent, TASK_SOURCE_FOLLOW_UP if drives else TASK_SOURCE_MENTION)
    task.prompt, task.comment_ids[:] = stopped.prompt, stopped.comment_ids
    task.continued_task_id, task.taken_task_id = stopped.id, stopped.taken_task_id
    if stopped.HasField("check_result"):
        task.check_result.CopyFrom(stopped.check_result)
    inbox.work_goes_on(tx, task)
    if drives and issue.status == rules.TODO:
        status.move(tx, issue, rules.TODO)  # This clears the cause of the stop.
    return lifecycle.queue(tx, task)
