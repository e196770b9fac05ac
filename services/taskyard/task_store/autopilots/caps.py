"""What an autopilot's firings spend, and its caps on that."""

from taskyard.core import budgets, times
from taskyard.task_store.autopilots.tables import AUTOPILOTS, RUNS
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import Spent
from taskyard.task_store.queue.sources import Source
from taskyard.v1 import autopilot_pb2 as pb
from taskyard.v1.task_pb2 import Task


def today(tx: Tx, autopilot: pb.Autopilot) -> pb.AutopilotDay:
    """The autopilot's totals for today, which start afresh at midnight. The caller saves the autopilot."""
    if autopilot.spent.day != (day := times.day_of(tx.now)):
        autopilot.spent.CopyFrom(pb.AutopilotDay(day=day))
    return autopilot.spent


def book(tx: Tx, fact: Spent) -> None:
    """Add what a task has used to the firing that started it, and to that autopilot's day."""
    if not fact.started_tasks and (run := tx[RUNS].get(fact.task.autopilot_run_id)):
        autopilot = tx[AUTOPILOTS][run.autopilot_id]
        budgets.add(run.usage, fact.usage)
        budgets.add(today(tx, autopilot).usage, fact.usage)
        tx[RUNS].save(run)
        tx[AUTOPILOTS].save(autopilot)


def reached_daily_cap(tx: Tx, autopilot: pb.Autopilot) -> str:
    """The sentence that names the daily cap, if it keeps another firing from starting."""
    spent = autopilot.spent if autopilot.spent.day == times.day_of(tx.now) else pb.AutopilotDay()
    cap = budgets.reached(autopilot.daily_budget, spent.usage, spent.firings).replace("task", "firing")
    return cap and f"The autopilot {autopilot.name} has reached its daily cap of {cap}."


def raised(autopilot: pb.Autopilot) -> tuple[str, str]:
    """The CLI's flag for the daily cap that has been reached, and twice what was spent under it."""
    cap, spent = autopilot.daily_budget, autopilot.spent
    if 0 < cap.tokens <= budgets.tokens(spent.usage):
        return "--daily-tokens", str(2 * budgets.tokens(spent.usage))
    if 0 < cap.cost_usd <= spent.usage.cost_usd:
        return "--daily-cost", f"{2 * spent.usage.cost_usd:.4g}"
    return "--daily-tasks", str(2 * spent.firings)


class FiringSource(Source):
    """The task of a firing that files no issue. An issue holds its firing's cap itself."""

    def owns(self, task: Task) -> bool:
        return bool(task.autopilot_run_id) and not task.issue_id

    def reached_cap(self, tx: Tx, task: Task) -> str:
        if not (run := tx[RUNS].get(task.autopilot_run_id)):
            return ""
        cap = budgets.reached(tx[AUTOPILOTS][run.autopilot_id].firing_budget, task.usage, 0)
        return cap and f"The firing has reached its cap of {cap}."

    def caps_money(self, tx: Tx, task: Task) -> bool:
        if not (run := tx[RUNS].get(task.autopilot_run_id)):
            return False
        autopilot = tx[AUTOPILOTS][run.autopilot_id]
        return bool(autopilot.firing_budget.cost_usd or autopilot.daily_budget.cost_usd)
