"""The calls that start or resume a workflow, and those on its steps."""

from taskyard.core import issues, limits
from taskyard.core import steps as rules
from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import owners
from taskyard.task_store.issues.actions import step_in
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.threads import questions
from taskyard.task_store.workflows import flow, recovery, reviews, rework
from taskyard.task_store.workflows.tables import STEPS
from taskyard.v1 import issue_pb2
from taskyard.v1 import step_pb2 as pb


@rpc
def start_issue(tx: Tx, caller: Caller, request: issue_pb2.StartIssueRequest) -> issue_pb2.StartIssueResponse:
    """Start an issue's workflow."""
    issue = step_in(tx, caller, request.issue)
    if issue.assignee:
        raise FailedPrecondition(
            f"Issue {issue.number} has an assignee and no workflow; rerun it to start again."
        )
    if issue.HasField("plan"):
        raise issues.MOVES.refusal(
            issue.status, "be started again" + ("; resume it" * (issue.status == issues.ERROR))
        )
    flow.start(tx, issue)
    return issue_pb2.StartIssueResponse(issue=issue)


@rpc
def resume_issue(
    tx: Tx, caller: Caller, request: issue_pb2.ResumeIssueRequest
) -> issue_pb2.ResumeIssueResponse:
    """Reset the retry counters of an issue's workflow, and run its stopped steps again."""
    issue = step_in(tx, caller, request.issue)
    recovery.resume(tx, issue)
    return issue_pb2.ResumeIssueResponse(issue=issue)


@rpc
def get_step(tx: Tx, caller: Caller, request: pb.GetStepRequest) -> pb.GetStepResponse:
    """Give one step."""
    issue = find_issue(tx, caller.workspace_id, request.issue)
    return pb.GetStepResponse(step=rework.find_step(tx, issue, request.node))


@rpc
def list_steps(tx: Tx, caller: Caller, request: pb.ListStepsRequest) -> pb.ListStepsResponse:
    """Give a page of an issue's steps, in the workflow's order."""
    issue = find_issue(tx, caller.workspace_id, request.issue)
    found, token = page(tx[STEPS], request, [STEPS.c.issue_id == issue.id], order_by=STEPS.c.position)
    return pb.ListStepsResponse(steps=found, next_page_token=token)


@rpc
def retry_step(tx: Tx, caller: Caller, request: pb.RetryStepRequest) -> pb.RetryStepResponse:
    """Run a step that has stopped, or that waits for a retry, again at once."""
    issue = step_in(tx, caller, request.issue)
    step = rework.find_step(tx, issue, request.node)
    if step.status not in rules.STOPPED and not step.HasField("retry_time"):
        raise rules.refusal(step, "be retried")
    recovery.retry_step(tx, issue, step)
    return pb.RetryStepResponse(step=step)


@rpc
def cancel_step(tx: Tx, caller: Caller, request: pb.CancelStepRequest) -> pb.CancelStepResponse:
    """Cancel an unfinished step, which stops its issue."""
    issue = step_in(tx, caller, request.issue)
    step = rework.find_step(tx, issue, request.node)
    if step.status != rules.CANCELLED:
        rework.cancel_step(tx, issue, step, f"It was cancelled by {caller.name}.")
    return pb.CancelStepResponse(step=step)


@rpc
def review_step(tx: Tx, caller: Caller, request: pb.ReviewStepRequest) -> pb.ReviewStepResponse:
    """Record a verdict on a step. A person's takes effect at once, and an agent's when its task ends."""
    if request.decision not in (pb.DECISION_APPROVE, pb.DECISION_REJECT):
        raise InvalidArgument("decision: choose approve or reject.")
    checks.text(
        "reasons", request.reasons, limits.FEEDBACK_BYTES, required=request.decision == pb.DECISION_REJECT
    )
    issue = find_issue(tx, caller.workspace_id, request.issue)
    step = rework.find_step(tx, issue, request.node)
    if caller.task_id and caller.task_id != step.review_task_id:
        raise PermissionDenied(
            "An agent gives a verdict only on the step that it was asked to review.", "NOT_ALLOWED"
        )
    if step.status not in rules.IN_REVIEW:
        raise rules.refusal(step, "be reviewed")
    if questions.is_waited_for(tx, step.task_id):
        raise FailedPrecondition(
            f"Step {step.node} waits for the answer to a question; see `taskyard inbox list`.",
            "AWAITS_ANSWER",
        )
    issues.check_covers(request.commit, step.commit)
    approves = request.decision == pb.DECISION_APPROVE
    if approves and not caller.task_id:
        owners.check_may_approve(tx, caller, issue, step.review.people, step.review.exclude_author)
    if approves:
        owners.note_verdict(tx, caller, issue, f"Approved step {step.node}.")
    step.verdict.CopyFrom(
        pb.Verdict(
            decision=request.decision, commit=step.commit, reasons=request.reasons, author=caller.author
        )
    )
    tx[STEPS].updated(step)
    if not caller.task_id:
        flow.stop_tasks(tx, step, f"{caller.name} has decided.")
        reviews.act_on_verdict(tx, issue, step)
        flow.advance(tx, issue)
    return pb.ReviewStepResponse(step=step)
