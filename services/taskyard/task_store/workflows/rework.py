"""A person stops steps, or sends them back."""

from collections.abc import Sequence

from taskyard.core import issues
from taskyard.core import steps as rules
from taskyard.core.errors import NotFound
from taskyard.core.steps import Event
from taskyard.core.text import headline
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import status
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.workflows import flow
from taskyard.task_store.workflows.tables import STEPS, step_id
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step


def find_step(tx: Tx, issue: Issue, node: str) -> Step:
    """The step that a user means by its node's ID."""
    if step := tx[STEPS].get(step_id(issue.id, node.strip())):
        return step
    raise NotFound(
        f"Issue {issue.number} has no step {headline(node)!r}; see `taskyard step list {issue.number}`.",
        "STEP_NOT_FOUND",
    )


def cancel_step(tx: Tx, issue: Issue, step: Step, why: str) -> None:
    """Cancel a step and its tasks, and stop its issue until a person resumes it."""
    flow.move(tx, step, Event.CANCEL, why)
    flow.stop_tasks(tx, step, why)
    flow.stop(tx, issue, f"Step {step.node} was cancelled. {why}", tell=False)


def cancel(tx: Tx, issue: Issue, why: str) -> None:
    """Cancel the steps that are under way or due for a retry, and stop the issue until it is resumed."""
    if issue.status not in (issues.IN_PROGRESS, issues.ERROR):
        return
    for step in flow.steps_in(tx, issue, rules.PENDING, *rules.WORKING, *rules.IN_REVIEW):
        if (
            step.review_task_id
            or step.status in rules.WORKING
            or step.awaits_answer
            or step.HasField("retry_time")
        ):
            flow.move(tx, step, Event.CANCEL, why)
            flow.stop_tasks(tx, step, why)
    flow.stop_merge(tx, issue, why)
    flow.stop(tx, issue, why, tell=False)


def take(tx: Tx, issue: Issue, task_id: str) -> None:
    """Have the work of a task outside the workflow merged with that of the last steps, once they are done."""
    if not issue.HasField("plan"):
        raise issues.MOVES.refusal(issue.status, "take a branch before its workflow has started")
    if task_id not in issue.plan.taken_task_ids:
        issue.plan.taken_task_ids.append(task_id)
    flow.stop_merge(tx, issue, "Another branch was taken in.")
    issue.ClearField("approval")
    if issue.status != issues.ERROR:
        flow.go_on(tx, issue)


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """Cancel the unfinished steps of an issue that was archived."""
    issue, why = fact.issue, issues.WAS_ARCHIVED
    if issue.status != issues.ARCHIVED:
        return
    for step in flow.steps_in(tx, issue, rules.PENDING, *rules.WORKING, *rules.IN_REVIEW):
        flow.move(tx, step, Event.CANCEL, why)
        flow.stop_tasks(tx, step, why)


def request_changes(tx: Tx, issue: Issue, nodes: Sequence[str], feedback: str) -> None:
    """Run these steps, by default all, and those that depend on them again with a person's feedback."""
    why = "Changes were requested."
    steps = {step.node: step for step in tx[STEPS].by("position", issue_id=issue.id)}
    again = rules.downstream(steps, [find_step(tx, issue, node).node for node in nodes] or list(steps))
    for step in (step for step in steps.values() if step.node in again):
        flow.stop_tasks(tx, step, why)
        for lapsed in (
            "verdict",
            "check_result",
            "commit",
            "error_message",
            "retry_count",
            "review_count",
        ):
            step.ClearField(lapsed)
        step.feedback = feedback
        step.waiting_for[:] = [
            need for need in step.needs if need in again or steps[need].status != rules.DONE
        ]
        flow.move(tx, step, Event.SEND_BACK, why)
    flow.stop_merge(tx, issue, why)
    status.move(tx, issue, issues.PLANNED)
    flow.go_on(tx, issue)
