"""Running failed steps again: by the clock, or because a person says so."""

from taskyard.core import issues
from taskyard.core import steps as rules
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import status
from taskyard.task_store.tasks import lifecycle
from taskyard.task_store.workflows import flow, reviews
from taskyard.v1 import task_pb2
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task

_PER_TICK = 100


def release_due_steps(tx: Tx) -> None:
    due = tx.steps.where(tx.steps.c.due <= tx.now, limit=_PER_TICK)
    for step in due:
        step.ClearField("retry_time")
        tx.steps.updated(step)
    for issue in tx.issues.load({step.issue_id for step in due}):
        flow.advance(tx, issue)


def retry_due_issues(tx: Tx) -> None:
    for issue in tx.issues.where(tx.issues.c.due <= tx.now, limit=_PER_TICK):
        issue.retry_count += 1
        for step in flow.steps_in(tx, issue, rules.FAILED):
            flow.move(tx, step, rules.PENDING)
        flow.go_on(tx, issue)


def resume(tx: Tx, issue: Issue) -> None:
    if issue.status == issues.DRAFT or (issue.status == issues.ERROR and not issue.HasField("plan")):
        return flow.start(tx, issue)
    if not issue.workflow or issue.status not in (issues.ERROR, issues.IN_PROGRESS):
        raise issues.MOVES.refusal(issue.status, "be resumed" + ("" if issue.workflow else "; rerun it"))
    issue.retry_count = 0
    tx.issues.updated(issue)
    for step in tx.steps.by("position", issue_id=issue.id):
        if step.status in rules.STOPPED:
            flow.move(tx, step, rules.PENDING)
        if step.status != rules.DONE and step.retry_count:
            step.retry_count = 0
            step.ClearField("retry_time")
            tx.steps.updated(step)
    return flow.go_on(tx, issue)


def retry_step(tx: Tx, issue: Issue, step: Step) -> None:
    """One step, ahead of any others that are ready."""
    if step.status != rules.PENDING:
        flow.move(tx, step, rules.PENDING)
    step.ClearField("retry_time")
    tx.steps.updated(step)
    if issue.status != issues.IN_PROGRESS:
        status.move(tx, issue, issues.IN_PROGRESS)
    if rules.is_ready(step) and rules.free_places(
        issue, flow.steps_in(tx, issue, *rules.WORKING, *rules.IN_REVIEW)
    ):
        flow.launch(tx, issue, step)
    flow.advance(tx, issue)


def rerun(tx: Tx, issue: Issue, replaced: Task) -> Task | None:
    """Do a workflow's task again, in a fresh session."""
    why = "It was replaced by a rerun."
    if replaced.source == task_pb2.TASK_SOURCE_MERGE:
        merge = tx.tasks.get(issue.plan.merge_task_id)
        if merge and not merge.HasField("end_time"):
            lifecycle.stop(tx, merge, why)
            issue.plan.ClearField("merge_task_id")
        resume(tx, issue)
        return tx.tasks.get(issue.plan.merge_task_id)
    step = tx.steps[replaced.step_id]
    if step.status == rules.DONE:
        raise rules.MOVES.refusal(step.status, "be rerun; request changes to the issue")
    is_review = replaced.source == task_pb2.TASK_SOURCE_REVIEW
    if is_review and step.status not in rules.IN_REVIEW:
        raise rules.MOVES.refusal(step.status, "be reviewed again")
    flow.stop_tasks(tx, step, why)
    if is_review:
        if step.status == rules.REVIEWING:
            flow.move(tx, step, rules.WAITING_REVIEW)
        reviews.ask_agent(tx, issue, step, fresh=True)
        return tx.tasks.get(step.review_task_id)
    step.task_id = step.session_id = ""  # so its next task starts a new line
    retry_step(tx, issue, step)
    return tx.tasks.get(step.task_id)
