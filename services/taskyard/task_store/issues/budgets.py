"""What an issue's tasks spend, with all that its agents start elsewhere, and its cap on that."""

from sqlalchemy import or_, select

from taskyard.core import budgets
from taskyard.core import issues as rules
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import relations
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.facts import Spent
from taskyard.task_store.queue.tables import TASKS
from taskyard.v1.common_pb2 import Action
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task


def book(tx: Tx, fact: Spent) -> None:
    """Add what a task has spent to its issue, and to each issue whose work caused it."""
    for issue in _payers(tx, fact.task):
        if issue.id == fact.task.issue_id:
            issue.started_tasks += fact.started_tasks
            total = issue.usage
        else:
            issue.caused_tasks += fact.started_tasks
            total = issue.caused_usage
        if not fact.started_tasks:
            budgets.add(total, fact.usage)
        tx[ISSUES].save(issue)


def reached_cap(tx: Tx, task: Task) -> str:
    """The sentence that names an issue's cap which holds the task. A cap on tasks holds only new ones."""
    for issue in _payers(tx, task):
        if cap := rules.reached_cap(issue, counting_tasks=not task.attempts):
            relation = "" if issue.id == task.issue_id else ", whose work led to this task,"
            return f"Issue {issue.number}{relation} has reached its cap of {cap}."
    return ""


def remedy(tx: Tx, task: Task) -> Action | None:
    """How to raise the cap that `reached_cap` has named."""
    for issue in _payers(tx, task):
        if rules.reached_cap(issue, counting_tasks=not task.attempts):
            higher = budgets.raised(issue.budget, *rules.spent(issue))
            return Remedy.RAISE_ISSUE_CAP.action(issue=issue.number, **higher)
    return None


def caps_money(tx: Tx, task: Task) -> bool:
    """Whether an issue that pays for the task has a cap on money."""
    return any(issue.budget.cost_usd for issue in _payers(tx, task))


def cap_changed(tx: Tx, issue: Issue) -> None:
    """Have dispatch look again at the tasks that the issue's old cap may have held back."""
    started_by_agents = TASKS.c.chain_id.is_not(None)
    of_sub_issues = TASKS.c.issue_id.in_(select(ISSUES.c.id).where(ISSUES.c.parent_id.is_not(None)))
    held = [TASKS.c.issue_id == issue.id, started_by_agents, *([of_sub_issues] if issue.is_split else [])]
    parking.unpark(tx, issue.workspace_id, or_(*held))


def _payers(tx: Tx, task: Task) -> list[Issue]:
    """The task's issue and those whose work caused it, each with the issues that it is a sub-issue of."""
    direct = tx[ISSUES].load([task.issue_id, *task.cause_issue_ids])
    return list(
        {each.id: each for issue in direct for each in (issue, *relations.ancestors(tx, issue))}.values()
    )
