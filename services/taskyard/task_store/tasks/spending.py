"""Booking what attempts spend, and finding the caps that have been reached."""

from taskyard.core import budgets, times
from taskyard.core.placement import Wait
from taskyard.internal.v1.records_pb2 import Spending
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Budget, Usage


def _today(tx: Tx, task: pb.Task) -> Spending:
    day = times.day_of(tx.now)
    key = f"{task.workspace_id}/{day}/{task.agent.lower()}/{task.issue_number}"
    return tx.spending.get(key) or tx.spending.add(
        Spending(
            id=key, workspace_id=task.workspace_id, day=day, agent=task.agent, issue_number=task.issue_number
        )
    )


def book_start(tx: Tx, task: pb.Task) -> None:
    today = _today(tx, task)
    today.tasks += 1
    tx.spending.save(today)
    if issue := tx.issues.get(task.issue_id):
        issue.started_tasks += 1
        tx.issues.save(issue)


def book_usage(tx: Tx, task: pb.Task, attempt: pb.Attempt, reported: Usage) -> bool:
    """Book an attempt's running total, and say whether it added anything that caps count."""
    growth = budgets.growth(attempt.usage, reported)
    if not (budgets.tokens(growth) or growth.cost_usd or times.micros(growth.run_time)):
        return False
    today = _today(tx, task)
    for total in (attempt.usage, task.usage, today.usage):
        budgets.add(total, growth)
    tx.tasks.save(task)
    tx.spending.save(today)
    if issue := tx.issues.get(task.issue_id):
        budgets.add(issue.usage, growth)
        tx.issues.save(issue)
    return bool(budgets.tokens(growth) or growth.cost_usd)


def daily_cap(tx: Tx, agent: Agent, *, counting_tasks: bool) -> Wait | None:
    """The agent's or its workspace's cap for today, if one has been reached."""
    scopes: tuple[tuple[str, Budget, dict[str, str]], ...] = (
        (f"The agent {agent.name}", agent.daily_budget, {"agent": folded(agent.name)}),
        ("The workspace", tx.workspaces[agent.workspace_id].daily_budget, {}),
    )
    for owner, budget, scope in scopes:
        if not budgets.is_set(budget):
            continue
        rows = tx.spending.by(limit=None, workspace_id=agent.workspace_id, day=times.day_of(tx.now), **scope)
        started = sum(row.tasks for row in rows) if counting_tasks else 0
        if cap := budgets.reached(budget, budgets.total(row.usage for row in rows), started):
            midnight = (tx.now // times.DAY + 1) * times.DAY
            return Wait(pb.WAIT_REASON_BUDGET, f"{owner} has reached its daily cap of {cap}.", midnight)
    return None


def reached_cap(tx: Tx, task: pb.Task, agent: Agent) -> Wait | None:
    """The cap that keeps a task from starting or going on. Caps on tasks hold back only new ones."""
    is_new = not task.attempts
    if cap := budgets.reached(agent.task_budget, task.usage, 0):
        return Wait(pb.WAIT_REASON_BUDGET, f"The task has reached its cap of {cap}.")
    issue = tx.issues.get(task.issue_id)
    if issue and (cap := budgets.reached(issue.budget, issue.usage, issue.started_tasks if is_new else 0)):
        return Wait(pb.WAIT_REASON_BUDGET, f"Issue {issue.number} has reached its cap of {cap}.")
    return daily_cap(tx, agent, counting_tasks=is_new)
