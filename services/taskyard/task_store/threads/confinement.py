"""Keeping a sandboxed agent from getting out of its sandbox through an agent that has none."""

from taskyard.core import capabilities, tasks
from taskyard.task_store.access import agents
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import PRESENCES, TASKS
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Author

WHY_NOT = "a sandboxed agent can only start other sandboxed agents"


def may_start(tx: Tx, author: Author, agent: Agent) -> bool:
    """Whether the author of a comment or an issue may have it start this agent."""
    if agent.sandbox.enabled or not author.task_id:
        return True
    task = tx[TASKS][author.task_id]
    starter = agents.CATALOG.named(tx, task.workspace_id, tasks.runner(task))
    if starter and starter.sandbox.enabled:
        return False
    presence = tx[PRESENCES].get(task.attempts[-1].runtime_id) if task.attempts else None
    return not (presence and capabilities.SANDBOX_REQUIRED in presence.capabilities)
