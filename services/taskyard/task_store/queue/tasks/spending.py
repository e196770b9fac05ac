"""Booking what attempts spend, and finding the caps that have been reached."""

from taskyard.core import budgets, tasks, times
from taskyard.core.placement import Wait
from taskyard.core.remedies import Remedy
from taskyard.internal.v1.records_pb2 import Spending
from taskyard.task_store.access import agents
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import Spent
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.queue.tables import DAILY_TOTALS, SPENDING, TASKS
from taskyard.task_store.queue.tasks import pricing
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Usage


def book_start(tx: Tx, task: pb.Task) -> None:
    """Count a task that is being dispatched for the first time."""
    _book(tx, task, tasks.runner(task), Usage(), started_tasks=1)


def book_usage(tx: Tx, task: pb.Task, attempt: pb.Attempt, reported: Usage) -> bool:
    """Book an attempt's running total, and say whether it added anything that caps count."""
    growth = pricing.growth(tx, task, attempt, reported)
    counts = bool(budgets.tokens(growth) or growth.cost_usd or growth.estimated_cost_usd)
    if counts or times.micros(growth.run_time):
        budgets.add(attempt.usage, growth)
        budgets.add(task.usage, growth)
        tx[TASKS].save(task)
        _book(tx, task, tasks.runner(task, attempt), growth, started_tasks=0)
    return counts


def _book(tx: Tx, task: pb.Task, agent: str, usage: Usage, started_tasks: int) -> None:
    workspace_id, day = task.workspace_id, times.day_of(tx.now)
    repository = "+".join(sorted(each.name for each in task.repositories))
    key = f"{workspace_id}/{day}/{agent.lower()}/{task.issue_number}/{repository}"
    if not (row := tx[SPENDING].get(key)):
        row = Spending(id=key, workspace_id=workspace_id, day=day, agent=agent, repository=repository)
        row.issue_number = task.issue_number
        tx[SPENDING].add(row)
    totals = tx[DAILY_TOTALS].load([_total_id(workspace_id, ""), _total_id(workspace_id, agent)])
    for kind, spent in [(SPENDING, row), *((DAILY_TOTALS, total) for total in totals if total.day == day)]:
        budgets.add(spent.usage, usage)
        spent.tasks += started_tasks
        tx[kind].save(spent)
    tx.announce(Spent(task, usage, started_tasks))


def _total_id(workspace_id: str, agent: str) -> str:
    return f"{workspace_id}/{folded(agent)}"


def spent_today(tx: Tx, workspace_id: str, agent: str = "") -> Spending:
    """What one agent, or else the whole workspace, has spent today.

    The first turn of the day to ask adds up the rows and stores the total, which booking then keeps up. So
    only those who have a daily cap pay for a total, and the cost does not grow with the day's issues.
    """
    day, key = times.day_of(tx.now), _total_id(workspace_id, agent)
    if (total := tx[DAILY_TOTALS].get(key)) and total.day == day:
        return total
    of_agent = [SPENDING.c.agent == folded(agent)] if agent else []
    rows = tx[SPENDING].where(SPENDING.c.workspace_id == workspace_id, SPENDING.c.day == day, *of_agent)
    total = Spending(id=key, workspace_id=workspace_id, day=day, agent=agent)
    total.tasks = sum(row.tasks for row in rows)
    total.usage.CopyFrom(budgets.total(row.usage for row in rows))
    return tx[DAILY_TOTALS].add(total) if tx.workspace_id else tx[DAILY_TOTALS].assume(total)


def daily_cap(tx: Tx, agent: Agent, *, counting_tasks: bool) -> Wait | None:
    """The agent's or its workspace's cap for today, if one has been reached."""
    workspace = tx[WORKSPACES][agent.workspace_id]
    for owner, budget, spender, remedy in (
        (f"The agent {agent.name}", agent.daily_budget, agent.name, Remedy.RAISE_AGENT_CAP),
        ("The workspace", workspace.daily_budget, "", Remedy.RAISE_WORKSPACE_CAP),
    ):
        if not budgets.is_set(budget):
            continue
        spent = spent_today(tx, agent.workspace_id, spender)
        if cap := budgets.reached(budget, spent.usage, spent.tasks if counting_tasks else 0):
            midnight = (tx.now // times.DAY + 1) * times.DAY
            higher = budgets.raised(budget, spent.usage, spent.tasks)
            action = remedy.action(agent=agent.name, workspace=workspace.name, **higher)
            return Wait(
                pb.WAIT_REASON_BUDGET, f"{owner} has reached its daily cap of {cap}.", midnight, action=action
            )
    return None


def _task_cap(agent: Agent, spent: Usage) -> Wait | None:
    if not (cap := budgets.reached(agent.task_budget, spent, 0)):
        return None
    action = Remedy.RAISE_TASK_CAP.action(agent=agent.name, **budgets.raised(agent.task_budget, spent, 0))
    return Wait(
        pb.WAIT_REASON_BUDGET, f"The task has reached its cap of {cap}.", needs_person=True, action=action
    )


def own_cap(tx: Tx, task: pb.Task, agent: Agent) -> Wait | None:
    """The cap of the task itself or of its source, if one has been reached. Time does not lift these."""
    if wait := _task_cap(agent, task.usage):
        return wait
    source = source_of(tx, task)
    if sentence := source.reached_cap(tx, task):
        return Wait(pb.WAIT_REASON_BUDGET, sentence, needs_person=True, action=source.cap_remedy(tx, task))
    return None


def cap_wait(tx: Tx, task: pb.Task) -> Wait | None:
    """Any cap that keeps a task from going on, with the action that raises it."""
    if not (agent := agents.CATALOG.named(tx, task.workspace_id, task.agent)):
        return None
    runner = agents.CATALOG.named(tx, task.workspace_id, tasks.runner(task)) or agent
    return (
        own_cap(tx, task, agent)
        or (_fallbacks_cap(task, runner) if runner.id != agent.id else None)
        or daily_cap(tx, runner, counting_tasks=not task.attempts)
    )


def _fallbacks_cap(task: pb.Task, fallback: Agent) -> Wait | None:
    """A fallback's cap on each task counts only what it has spent itself."""
    own = (attempt.usage for attempt in task.attempts if attempt.fallback == fallback.name)
    return _task_cap(fallback, budgets.total(own))


def reached_cap(tx: Tx, task: pb.Task) -> str:
    """The sentence that names any cap that keeps a task from going on; empty if there is none."""
    return cap.message if (cap := cap_wait(tx, task)) else ""
