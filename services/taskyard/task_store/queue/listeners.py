"""What changes to a team's set-up mean for the queue."""

from typing import Any

from sqlalchemy import select

from taskyard.core import tasks as rules
from taskyard.core.errors import FailedPrecondition
from taskyard.core.holds import start_alike
from taskyard.task_store.access.facts import AgentChanged, AgentDeleted, RunsStopped, WorkspaceDeleted
from taskyard.task_store.db import trash
from taskyard.task_store.db.kinds import Kind, folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.runtimes import holds, presence
from taskyard.task_store.queue.tables import CLAIMS, INVITATIONS, PRESENCES, RUNTIMES, TASKS, UPLOADS, chunks
from taskyard.task_store.queue.tasks import outcomes
from taskyard.task_store.queue.tasks.queries import open_tasks


def agent_changed(tx: Tx, fact: AgentChanged) -> None:
    """Let dispatch look again at the tasks that the agent's old cap or its old set-up held back."""
    if fact.agent.task_budget != fact.before.task_budget:
        parking.unpark(tx, fact.agent.workspace_id, TASKS.c.agent == folded(fact.agent.name))
    if not start_alike(fact.before, fact.agent):
        holds.lift_for_agent(tx, fact.agent.workspace_id, fact.agent.name)


def agent_deleted(tx: Tx, fact: AgentDeleted) -> None:
    """Cancel the agent's unfinished tasks."""
    agent = fact.agent
    for task in open_tasks(tx, workspace_id=agent.workspace_id, agent=folded(agent.name)):
        outcomes.cancel(tx, task, f"The agent {agent.name} was deleted.")
    holds.lift_for_agent(tx, agent.workspace_id, agent.name)


def runs_stopped(tx: Tx, fact: RunsStopped) -> None:
    """Return the workspace's live runs to the queue, with their work."""
    presence.stop_runs(tx, tx[CLAIMS].of_workspace(fact.workspace.id))


def workspace_deleted(tx: Tx, fact: WorkspaceDeleted) -> None:
    """Refuse while tasks are unfinished. Otherwise end the runtimes and invitations, and trash the files."""
    workspace = fact.workspace
    if tx[TASKS].exists(TASKS.c.workspace_id == workspace.id, TASKS.c.status.in_(rules.OPEN)):
        raise FailedPrecondition(f"The workspace {workspace.name} has unfinished tasks; cancel them first.")
    kinds: list[Kind[Any]] = [CLAIMS, PRESENCES, RUNTIMES, INVITATIONS]
    for kind in kinds:
        tx[kind].purge(kind.c.workspace_id == workspace.id)
    trash.put(tx, chunks.c.upload_id, select(UPLOADS.c.id).where(UPLOADS.c.workspace_id == workspace.id))
