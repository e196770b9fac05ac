"""A workflow as the driver of an issue, and as a source of tasks."""

from collections.abc import Sequence

from sqlalchemy import exists, or_, select

from taskyard.core import issues, prompts, steps, tasks, times
from taskyard.task_store.calls import lookup
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import relations
from taskyard.task_store.issues.driver import Driver
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.issues.work import IssueSource
from taskyard.task_store.queue.sources import Terms
from taskyard.task_store.queue.tables import LINES, TASKS
from taskyard.task_store.workflows import flow, recovery, rework
from taskyard.task_store.workflows.tables import STEPS, WORKFLOWS, step_id
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.issue_pb2 import Issue


class WorkflowDriver(Driver):
    """Drives the issues that have a workflow."""

    def stored_name(self, tx: Tx, issue: Issue) -> str:
        """Look the issue's workflow up by its name."""
        workflow = lookup.by_name(tx[WORKFLOWS], issue.workspace_id, issue.workflow)
        return workflow.name if workflow else ""

    def start(self, tx: Tx, issue: Issue) -> None:
        """Start the issue's workflow."""
        flow.start(tx, issue)

    def rerun(self, tx: Tx, issue: Issue, replaced: pb.Task) -> pb.Task | None:
        """Do a step, a review or the final merge again."""
        return recovery.rerun(tx, issue, replaced)

    def request_changes(self, tx: Tx, issue: Issue, nodes: Sequence[str], feedback: str) -> None:
        """Send steps back with feedback."""
        rework.request_changes(tx, issue, nodes, feedback)

    def waits_for_retry(self, tx: Tx, issue: Issue) -> bool:
        """Whether a step waits out its pause after a failure."""
        return flow.waits_for_retry(tx, issue)

    def resume(self, tx: Tx, issue: Issue) -> None:
        """Resume the issue's workflow."""
        recovery.resume(tx, issue)

    def cancel(self, tx: Tx, issue: Issue, why: str) -> None:
        """Stop the issue's workflow."""
        rework.cancel(tx, issue, why)

    def take(self, tx: Tx, issue: Issue, task_id: str) -> None:
        """Add a task's work to the final merge."""
        rework.take(tx, issue, task_id)

    def at_gates(self, tx: Tx, workspace_id: str, limit: int) -> list[Issue]:
        """The issues with a step that waits for a review or an answer, and not for its reviewing agent."""
        c, task = STEPS.c, TASKS.c
        has_reviewer = exists().where(
            task.issue_id == c.issue_id, task.step_id == c.id, task.status.in_(tasks.OPEN)
        )
        at_gate = (c.workspace_id == workspace_id, c.status == steps.WAITING_REVIEW, ~has_reviewer)
        tx.flush()
        rows = tx[STEPS].rows(select(c.issue_id).where(*at_gate).distinct().limit(limit))
        return [
            each for each in tx[ISSUES].load(row.issue_id for row in rows) if each.status != issues.ARCHIVED
        ]

    def unfinished_tasks(self, tx: Tx, issue: Issue) -> list[pb.Task]:
        """The task with the latest files of each step that is at work, waits for a retry or has stopped."""
        c = STEPS.c
        begun = or_(c.status.in_([*steps.WORKING, *steps.STOPPED]), c.due.is_not(None))
        latest = tx[TASKS].load(step.task_id for step in tx[STEPS].where(c.issue_id == issue.id, begun))
        makers = tx[TASKS].load(line.work_task_id for line in tx[LINES].load(task.line_id for task in latest))
        return [task for task in makers if task.status != tasks.COMPLETED]


class WorkflowSource(IssueSource):
    """The tasks that do a step, review one, or merge the last steps."""

    def owns(self, task: pb.Task) -> bool:
        """Whether a workflow queued the task."""
        return task.source in tasks.WORKFLOW_SOURCES

    def brief(self, tx: Tx, task: pb.Task) -> prompts.Brief:
        """The task, its issue, and the answers of the steps that it builds on."""
        issue = tx[ISSUES][task.issue_id]
        return prompts.Brief(
            task, issue, answers=_earlier_tasks(tx, task), blockers=relations.answers(tx, issue)
        )

    def builds_on(self, tx: Tx, task: pb.Task) -> list[str]:
        """The work of the steps that the task needs, reviews or merges."""
        taken = tx[ISSUES][task.issue_id].plan.taken_task_ids if task.source == pb.TASK_SOURCE_MERGE else ()
        return [*(earlier.work.task_id for earlier in _earlier_tasks(tx, task)), *taken]

    def terms(self, tx: Tx, task: pb.Task) -> Terms:
        """The step's check and timeout, and whether the task only reviews or merges."""
        if task.source == pb.TASK_SOURCE_MERGE:
            return Terms(merge_only=True)
        step, is_review = tx[STEPS][task.step_id], task.source == pb.TASK_SOURCE_REVIEW
        return Terms(
            check="" if is_review else step.check,
            timeout=times.micros(step.timeout),
            # Only the branch that holds all of a workflow's work leaves the runtime.
            publishes=list(tx[ISSUES][task.issue_id].plan.leaves) == [task.node],
            review_only=is_review,
        )


def _earlier_tasks(tx: Tx, task: pb.Task) -> list[pb.Task]:
    """The tasks of the steps that a task builds on, reviews or merges."""
    if task.source == pb.TASK_SOURCE_STEP:
        nodes = list(tx[STEPS][task.step_id].needs)
    elif task.source == pb.TASK_SOURCE_REVIEW:
        nodes = [task.node]
    else:
        nodes = list(tx[ISSUES][task.issue_id].plan.leaves)
    return tx[TASKS].load(
        step.task_id for step in tx[STEPS].load(step_id(task.issue_id, node) for node in nodes)
    )
