"""The agents that an agent names, one after another, for when its quota is spent."""

from collections.abc import Iterator

from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.access.facts import AgentDeleted
from taskyard.task_store.access.tables import AGENTS
from taskyard.task_store.calls import lookup
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.agent_pb2 import Agent


def _named_by(tx: Tx, agent: Agent) -> Agent | None:
    return lookup.by_name(tx[AGENTS], agent.workspace_id, agent.fallback) if agent.fallback else None


def check(tx: Tx, agent: Agent) -> None:
    """Refuse a stored agent whose fallback is not another agent."""
    if agent.fallback and not _named_by(tx, agent):
        raise InvalidArgument(
            f"fallback: there is no agent {headline(agent.fallback)!r}; see `taskyard agent list`."
        )
    if folded(agent.fallback) == folded(agent.name):
        raise InvalidArgument("fallback: name another agent than itself.")


def chain(tx: Tx, agent: Agent) -> Iterator[Agent]:
    """The agent's fallback, that one's fallback and so on, each once."""
    seen = {agent.id}
    while (fallback := _named_by(tx, agent)) and fallback.id not in seen:
        seen.add(fallback.id)
        yield (agent := fallback)


def relying_on(tx: Tx, workspace_id: str, name: str) -> list[Agent]:
    """The agents that have this one as their fallback."""
    everyone = tx[AGENTS].by("name", workspace_id=workspace_id)
    return [agent for agent in everyone if folded(agent.fallback) == folded(name)]


def agent_deleted(tx: Tx, fact: AgentDeleted) -> None:
    """Take a deleted agent's name out of the others, so that a new agent of that name gets no work by it."""
    for agent in relying_on(tx, fact.agent.workspace_id, fact.agent.name):
        agent.ClearField("fallback")
        tx[AGENTS].updated(agent, f"Its fallback {fact.agent.name} was deleted.")
