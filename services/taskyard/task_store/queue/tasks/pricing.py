"""What a report of usage adds to an attempt, in tokens and in money."""

from taskyard.core import budgets, prices, tasks
from taskyard.core.text import headline
from taskyard.task_store.access import agents
from taskyard.task_store.access.prices import in_effect
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import WentUnpriced
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.task_pb2 import Attempt, Task


def growth(tx: Tx, task: Task, attempt: Attempt, reported: Usage) -> Usage:
    """The change that a running total makes. Its cost is negative if it corrects too high an estimate."""
    known = attempt.usage
    more = budgets.growth(known, reported)
    # Some tools state their cost as they go and their tokens only at the end. Those tokens are paid for.
    is_paid_for = known.cost_usd and not budgets.tokens(known)
    if (stated := prices.stated(known, reported)) is not None:
        more.MergeFrom(stated)
    elif budgets.tokens(more) and not is_paid_for:
        more.MergeFrom(_estimate(tx, task, attempt, more, reported.model))
    return more


def _estimate(tx: Tx, task: Task, attempt: Attempt, tokens: Usage, reported_model: str) -> Usage:
    agent = agents.CATALOG.named(tx, task.workspace_id, tasks.runner(task, attempt))
    # The tool knows best, since the agent may name an alias or no model at all.
    models = [model for model in (reported_model, agent.model if agent else "") if model]
    if price := in_effect(tx, task.workspace_id, models):
        return prices.estimated(tokens, price)
    model = headline(models[0], prices.NAME_CHARACTERS) if models else ""
    if not attempt.usage.unpriced_tokens:
        tx.announce(WentUnpriced(task, model))
    return prices.unpriced(tokens, model)
