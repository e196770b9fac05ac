"""The calls on steps."""

from taskyard.core import issues, limits
from taskyard.core import steps as rules
from taskyard.core.errors import InvalidArgument, PermissionDenied
from taskyard.task_store.api import checks, lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.actions import take_over
from taskyard.task_store.workflows import flow, recovery, reviews, rework
from taskyard.v1 import step_pb2 as pb


@rpc
def get_step(tx: Tx, caller: Caller, request: pb.GetStepRequest) -> pb.GetStepResponse:
    issue = lookup.issue(tx, caller.workspace_id, request.issue)
    return pb.GetStepResponse(step=rework.find_step(tx, issue, request.node))


@rpc
def list_steps(tx: Tx, caller: Caller, request: pb.ListStepsRequest) -> pb.ListStepsResponse:
    issue = lookup.issue(tx, caller.workspace_id, request.issue)
    found, token = page(tx.steps, request, [tx.steps.c.issue_id == issue.id], order_by=tx.steps.c.position)
    return pb.ListStepsResponse(steps=found, next_page_token=token)


@rpc
def retry_step(tx: Tx, caller: Caller, request: pb.RetryStepRequest) -> pb.RetryStepResponse:
    issue = take_over(tx, caller, request.issue)
    step = rework.find_step(tx, issue, request.node)
    if step.status not in rules.STOPPED and not step.HasField("retry_time"):
        raise rules.MOVES.refusal(step.status, "be retried")
    recovery.retry_step(tx, issue, step)
    return pb.RetryStepResponse(step=step)


@rpc
def cancel_step(tx: Tx, caller: Caller, request: pb.CancelStepRequest) -> pb.CancelStepResponse:
    issue = take_over(tx, caller, request.issue)
    step = rework.find_step(tx, issue, request.node)
    if step.status != rules.CANCELLED:
        rework.cancel_step(tx, issue, step, f"It was cancelled by {caller.name}.")
    return pb.CancelStepResponse(step=step)


@rpc
def review_step(tx: Tx, caller: Caller, request: pb.ReviewStepRequest) -> pb.ReviewStepResponse:
    if request.decision not in (pb.DECISION_APPROVE, pb.DECISION_REJECT):
        raise InvalidArgument("decision: choose approve or reject.")
    checks.text(
        "reasons", request.reasons, limits.FEEDBACK_BYTES, required=request.decision == pb.DECISION_REJECT
    )
    issue = lookup.issue(tx, caller.workspace_id, request.issue)
    step = rework.find_step(tx, issue, request.node)
    if caller.task_id and caller.task_id != step.review_task_id:
        raise PermissionDenied(
            "An agent gives a verdict only on the step that it was asked to review.", "NOT_ALLOWED"
        )
    if step.status not in rules.IN_REVIEW:
        raise rules.MOVES.refusal(step.status, "be reviewed")
    issues.check_covers(request.commit, step.commit)
    step.verdict.CopyFrom(
        pb.Verdict(
            decision=request.decision, commit=step.commit, reasons=request.reasons, author=caller.author
        )
    )
    tx.steps.updated(step)
    if not caller.task_id:
        flow.stop_tasks(tx, step, f"{caller.name} has decided.")
        reviews.act_on_verdict(tx, issue, step)
        flow.advance(tx, issue)
    return pb.ReviewStepResponse(step=step)
