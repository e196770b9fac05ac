"""What a person does to an issue: the calls that move it."""

from taskyard.core import issues as rules
from taskyard.core import limits, takeovers, tasks, times
from taskyard.core.branches import left_out
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.core.remedies import Remedy
from taskyard.task_store.access import agents
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, branches, owners, status
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.work import IssueThread, check_terms, person_stepped_in
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.queue.tasks.queries import find_task, open_tasks
from taskyard.task_store.threads import inbox, questions, waking
from taskyard.v1 import comment_pb2, task_pb2
from taskyard.v1 import issue_pb2 as pb


def step_in(tx: Tx, caller: Caller, typed: str, *, even_if_held: bool = False) -> pb.Issue:
    """Find an issue that a person is about to act on, and note that they have stepped in."""
    issue = find_issue(tx, caller.workspace_id, typed)
    if issue.status == rules.ARCHIVED:
        raise rules.MOVES.refusal(issue.status, "be worked on")
    if not even_if_held:
        takeovers.refuse_if_held(issue)
    person_stepped_in(tx, issue)
    return issue


@rpc
def assign_issue(tx: Tx, caller: Caller, request: pb.AssignIssueRequest) -> pb.AssignIssueResponse:
    """Give an issue to an agent."""
    issue = step_in(tx, caller, request.issue)
    task = assignee.assign(tx, issue, agents.CATALOG.find(tx, caller.workspace_id, request.agent).name)
    return pb.AssignIssueResponse(issue=issue, task=task)


def task_of(tx: Tx, issue: pb.Issue, typed: str) -> task_pb2.Task:
    """The task that a user means, which must be one of this issue's."""
    task = find_task(tx, issue.workspace_id, typed)
    if task.issue_id != issue.id:
        raise InvalidArgument(f"task_id: the task {task.id[:8]} is not one of issue {issue.number}'s.")
    return task


@rpc
def rerun_issue(tx: Tx, caller: Caller, request: pb.RerunIssueRequest) -> pb.RerunIssueResponse:
    """Do one of an issue's tasks again, in a fresh session and from the files as they were before it."""
    issue = step_in(tx, caller, request.issue)
    replaced = task_of(tx, issue, request.task_id) if request.task_id else assignee.task_to_rerun(tx, issue)
    left_behind = branches.replaced_by_rerun(tx, replaced) if replaced else None
    if replaced and replaced.source in tasks.WORKFLOW_SOURCES:
        return pb.RerunIssueResponse(task=driver(tx).rerun(tx, issue, replaced), replaced=left_behind)
    agent = agents.CATALOG.find(tx, caller.workspace_id, replaced.agent if replaced else issue.assignee)
    return pb.RerunIssueResponse(task=assignee.rerun(tx, issue, agent.name, replaced), replaced=left_behind)


@rpc
def approve_issue(tx: Tx, caller: Caller, request: pb.ApproveIssueRequest) -> pb.ApproveIssueResponse:
    """Accept the work of an issue that waits for review, which completes the issue."""
    issue = step_in(tx, caller, request.issue)
    takeovers.refuse_unless_picked(issue)
    owners.check_may_approve(tx, caller, issue, issue.plan.approvers, issue.plan.exclude_author)
    status.move(tx, issue, rules.APPROVED)
    owners.note_verdict(tx, caller, issue, "Approved.")
    rules.check_covers(request.commit, issue.work.commit)
    _refuse_failed_check(tx, issue)
    issue.approval.CopyFrom(
        pb.Approval(commit=issue.work.commit, author=caller.author, time=times.timestamp(tx.now))
    )
    _note_review(issue, caller, approved=True)
    status.move(tx, issue, rules.COMPLETED)
    questions.close(tx, questions.still_open(tx, issue.id))
    inbox.dealt_with(tx, issue_id=issue.id, kind=inbox.FAILURE)
    omitted = left_out(branches.of(tx, issue))
    for branch in omitted:
        command = Remedy.TAKE_BRANCH.command(issue=issue.number, task=branch.work.task_id[:8])
        notice = f"The approved work leaves out a branch by {branch.agent}. `{command}` takes it in."
        waking.post_notice(tx, IssueThread(issue), notice)
    return pb.ApproveIssueResponse(issue=issue, left_out=omitted)


def _note_review(issue: pb.Issue, caller: Caller, *, approved: bool) -> None:
    """Remember which work a reviewer has seen, so that they can be shown only what changes afterwards."""
    others = [review for review in issue.reviews if review.person != caller.person]
    del issue.reviews[:]
    issue.reviews.extend(others)
    issue.reviews.add(
        person=caller.person, task_id=issue.work.task_id, commit=issue.work.commit, approved=approved
    )


def _refuse_failed_check(tx: Tx, issue: pb.Issue) -> None:
    """An issue is in review with a failing check only when its agent has stopped to ask a question."""
    result = issue.check_result
    if (
        result.commit
        and not result.passed
        and issue.work.commit in ("", result.commit)
        and check_terms(tx, issue).check
    ):
        raise FailedPrecondition(
            f"The check of issue {issue.number} failed at {result.commit[:8]}; answer its agent.",
            "CHECK_FAILED",
        )


@rpc
def request_issue_changes(
    tx: Tx, caller: Caller, request: pb.RequestIssueChangesRequest
) -> pb.RequestIssueChangesResponse:
    """Send an issue's work back with feedback, to its assignee or to its steps."""
    checks.text("feedback", request.feedback, limits.FEEDBACK_BYTES, required=True)
    issue = step_in(tx, caller, request.issue)
    takeovers.refuse_unless_picked(issue)
    rules.check_covers(request.commit, issue.work.commit)
    if request.nodes and not issue.workflow:
        raise InvalidArgument(f"nodes: issue {issue.number} has no workflow.")
    _note_review(issue, caller, approved=False)
    status.move(tx, issue, rules.CHANGES_REQUESTED)
    kind = comment_pb2.COMMENT_KIND_MESSAGE
    comment = waking.store(
        tx, IssueThread(issue), caller.author, f"Changes requested:\n\n{request.feedback}", kind
    )
    if issue.workflow:
        driver(tx).request_changes(tx, issue, request.nodes, request.feedback)
        return pb.RequestIssueChangesResponse(issue=issue)
    agent = agents.CATALOG.find(tx, caller.workspace_id, issue.assignee)
    questions.close(tx, questions.still_open(tx, issue.id, agent.name))
    task = waking.wake(tx, IssueThread(issue), comment, agent.name, task_pb2.TASK_SOURCE_FOLLOW_UP)
    return pb.RequestIssueChangesResponse(issue=issue, task=task)


@rpc
def archive_issue(tx: Tx, caller: Caller, request: pb.ArchiveIssueRequest) -> pb.ArchiveIssueResponse:
    """Cancel an issue's tasks, and put the issue away for good."""
    issue = find_issue(tx, caller.workspace_id, request.issue)
    if issue.status != rules.ARCHIVED:
        for task in open_tasks(tx, issue_id=issue.id):
            lifecycle.withdraw(tx, task, rules.WAS_ARCHIVED)
        status.move(tx, issue, rules.ARCHIVED)
        person_stepped_in(tx, issue)
        questions.close(tx, questions.still_open(tx, issue.id))
        inbox.dealt_with(tx, issue_id=issue.id)
    return pb.ArchiveIssueResponse(issue=issue)
