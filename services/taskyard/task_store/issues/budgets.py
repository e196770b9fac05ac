"""What an issue's tasks spend, and its cap on that."""

from taskyard.core import budgets
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.facts import Spent
from taskyard.v1.common_pb2 import Action
from taskyard.v1.task_pb2 import Task


def book(tx: Tx, fact: Spent) -> None:
    """Add what a task has spent to its issue."""
    if issue := tx[ISSUES].get(fact.task.issue_id):
        issue.started_tasks += fact.started_tasks
        if not fact.started_tasks:
            budgets.add(issue.usage, fact.usage)
        tx[ISSUES].save(issue)


def reached_cap(tx: Tx, task: Task) -> str:
    """The sentence that names the issue's cap, if it is reached. A cap on tasks holds back only new ones."""
    issue = tx[ISSUES][task.issue_id]
    cap = budgets.reached(issue.budget, issue.usage, 0 if task.attempts else issue.started_tasks)
    return cap and f"Issue {issue.number} has reached its cap of {cap}."


def remedy(tx: Tx, task: Task) -> Action:
    """How to raise the cap that `reached_cap` has named."""
    issue = tx[ISSUES][task.issue_id]
    higher = budgets.raised(issue.budget, issue.usage, issue.started_tasks)
    return Remedy.RAISE_ISSUE_CAP.action(issue=issue.number, **higher)
