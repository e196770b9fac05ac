"""Running failed steps again: by the clock, or because a person says so."""

from taskyard.core import issues
from taskyard.core import steps as rules
from taskyard.core.steps import Event
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import status
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.workflows import flow, reviews
from taskyard.task_store.workflows.tables import STEPS
from taskyard.v1 import task_pb2
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task


def release_step(tx: Tx, step: Step) -> None:
    """Let a step run again whose pause after a failure is over."""
    step.ClearField("retry_time")
    tx[STEPS].updated(step)
    flow.advance(tx, tx[ISSUES][step.issue_id])


def retry_issue(tx: Tx, issue: Issue) -> None:
    """Run the failed steps of an issue in error again, at the cost of one of the issue's retries."""
    issue.retry_count += 1
    for step in flow.steps_in(tx, issue, rules.FAILED):
        flow.move(tx, step, Event.RETRY)
    flow.go_on(tx, issue)


def resume(tx: Tx, issue: Issue) -> None:
    """Reset an issue's retry counters and run its stopped steps again, or start it if it never started."""
    if issue.status == issues.DRAFT or (issue.status == issues.ERROR and not issue.HasField("plan")):
        return flow.start(tx, issue)
    if not issue.workflow or issue.status not in (issues.ERROR, issues.IN_PROGRESS):
        raise issues.MOVES.refusal(issue.status, "be resumed" + ("" if issue.workflow else "; continue it"))
    issue.retry_count = 0
    tx[ISSUES].updated(issue)
    for step in tx[STEPS].by("position", issue_id=issue.id):
        if step.status in rules.STOPPED:
            flow.move(tx, step, Event.RETRY)
        if step.status != rules.DONE and step.retry_count:
            step.retry_count = 0
            step.ClearField("retry_time")
            tx[STEPS].updated(step)
    return flow.go_on(tx, issue)


def retry_step(tx: Tx, issue: Issue, step: Step) -> None:
    """Run one step again, ahead of any others that are ready."""
    flow.move(tx, step, Event.RETRY)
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
        merge = tx[TASKS].get(issue.plan.merge_task_id)
        if merge and not merge.HasField("end_time"):
            lifecycle.withdraw(tx, merge, why)
            issue.plan.ClearField("merge_task_id")
        resume(tx, issue)
        return tx[TASKS].get(issue.plan.merge_task_id)
    step = tx[STEPS][replaced.step_id]
    if step.status == rules.DONE:
        raise rules.refusal(step, "be rerun; request changes to the issue")
    is_review = replaced.source == task_pb2.TASK_SOURCE_REVIEW
    if is_review and step.status not in rules.IN_REVIEW:
        raise rules.refusal(step, "be reviewed again")
    flow.stop_tasks(tx, step, why)
    if is_review:
        flow.move(tx, step, Event.AWAIT_REVIEW)
        reviews.ask_agent(tx, issue, step, fresh=True)
        return tx[TASKS].get(step.review_task_id)
    step.task_id = step.session_id = ""  # This makes its next task start a new line of work.
    retry_step(tx, issue, step)
    return tx[TASKS].get(step.task_id)
