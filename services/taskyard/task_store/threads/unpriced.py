"""Tells people when a cap on money cannot act, because nobody knows what an agent's model costs."""

from taskyard.core import prices, tasks
from taskyard.core.remedies import Remedy
from taskyard.task_store.access import agents
from taskyard.task_store.access.facts import AgentChanged, PriceSet
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import WentUnpriced
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.threads import inbox
from taskyard.task_store.threads.tables import INBOX
from taskyard.v1.inbox_pb2 import INBOX_KIND_UNPRICED
from taskyard.v1.task_pb2 import Task


def _is_under_money_cap(tx: Tx, task: Task) -> bool:
    agent = agents.CATALOG.named(tx, task.workspace_id, tasks.runner(task))
    budgets = [tx[WORKSPACES][task.workspace_id].daily_budget]
    budgets += [agent.task_budget, agent.daily_budget] if agent else []
    return any(budget.cost_usd for budget in budgets) or source_of(tx, task).caps_money(tx, task)


def went_unpriced(tx: Tx, fact: WentUnpriced) -> None:
    """Add an item for the agent, unless an unread one says the same."""
    task = fact.task
    agent = agents.CATALOG.named(tx, task.workspace_id, tasks.runner(task))
    if not (agent and _is_under_money_cap(tx, task)):
        return
    if tx[INBOX].first(subject_id=agent.id, kind=INBOX_KIND_UNPRICED, unread_in=task.workspace_id):
        return
    cause = f"The model {fact.model} has no price" if fact.model else "Its tool does not name its model"
    inbox.tell(
        tx,
        INBOX_KIND_UNPRICED,
        tx[WORKSPACES][task.workspace_id],  # An item about the task would lapse when its issue ends.
        subject_id=agent.id,
        title=f"Caps on money do not count what {agent.name} spends",
        message=f"{cause}, and no cost is stated. Its tokens are shown as unpriced, and it goes on working.",
        remedy=Remedy.SET_PRICE if fact.model else Remedy.NAME_MODEL,
        model=fact.model,
        agent=agent.name,
    )


def price_set(tx: Tx, fact: PriceSet) -> None:
    """Let the items about this model lapse."""
    for item in tx[INBOX].by(unread_in=fact.price.workspace_id, kind=INBOX_KIND_UNPRICED):
        if folded(fact.price.name) in prices.spellings(folded(item.action.arguments.get("model", ""))):
            inbox.dealt_with(tx, subject_id=item.subject_id, kind=INBOX_KIND_UNPRICED)


def agent_changed(tx: Tx, fact: AgentChanged) -> None:
    """Let an agent's items lapse when it gets another model."""
    if fact.agent.model != fact.before.model:
        inbox.dealt_with(tx, subject_id=fact.agent.id, kind=INBOX_KIND_UNPRICED)
