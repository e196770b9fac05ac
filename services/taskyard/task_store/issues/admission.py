"""Keeping new issues from beginning while too many wait for people."""

from sqlalchemy import select

from taskyard.core import dependencies as rules
from taskyard.core import issues
from taskyard.core.placement import Wait
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.facts import Spent
from taskyard.task_store.queue.sources import Admission
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.v1.workspace_pb2 import Workspace


class IssueAdmission(Admission):
    """Holds new issues back at `max_open_reviews`."""

    def wait_of_new_issues(self, tx: Tx, workspace: Workspace) -> Wait | None:
        """The wait while `max_open_reviews` issues wait for people. No more than that many are read."""
        if not (most := workspace.max_open_reviews):
            return None
        c = ISSUES.c
        in_review = select(c.number).where(c.workspace_id == workspace.id, c.status == issues.REVIEW_PENDING)
        waiting = {number for (number,) in tx[ISSUES].rows(in_review.order_by(c.created).limit(most))}
        if len(waiting) < most:
            waiting.update(each.number for each in driver(tx).at_gates(tx, workspace.id, most))
        return rules.too_many_reviews(workspace, sorted(waiting)) if len(waiting) >= most else None


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """Have dispatch count the open reviews again."""
    if tx[WORKSPACES][fact.issue.workspace_id].max_open_reviews:
        tx.wake_dispatch()


def task_dispatched(tx: Tx, fact: Spent) -> None:
    """Once an issue has begun, its other queued tasks no longer wait as those of a new issue do."""
    if fact.started_tasks and fact.task.begins_issue:
        for task in open_tasks(tx, issue_id=fact.task.issue_id):
            if task.begins_issue and task is not fact.task:
                task.begins_issue = False
                tx[TASKS].save(task)
                tx.wake_dispatch()
