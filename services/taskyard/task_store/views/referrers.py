"""Finds what uses an agent, a repository, a workflow or a token."""

from typing import Any

from sqlalchemy import select

from taskyard.core import issues, references
from taskyard.task_store.access import fallbacks
from taskyard.task_store.access.last_use import StreamingUse
from taskyard.task_store.access.references import Referrers
from taskyard.task_store.access.tables import REPOSITORIES
from taskyard.task_store.autopilots.tables import AUTOPILOTS
from taskyard.task_store.db.kinds import Kind, folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import PRESENCES
from taskyard.task_store.threads.tables import CHATS
from taskyard.task_store.workflows.tables import WORKFLOWS

_MOST_ISSUES = 20


class SetUpReferrers(Referrers):
    """Workflows, autopilots, intakes, agents, chats, and the issues whose work is yet to come."""

    def naming(self, tx: Tx, workspace_id: str, noun: str, name: str) -> list[str]:
        kinds: list[Kind[Any]] = [WORKFLOWS, AUTOPILOTS]
        users = [
            f"{kind.noun} {record.name}"
            for kind in kinds
            for record in tx[kind].by("name", workspace_id=workspace_id)
            if (noun, folded(name)) in ((each, folded(typed)) for each, typed in references.named_by(record))
        ]
        if noun in ("agent", "workflow"):
            repositories = tx[REPOSITORIES].by("name", workspace_id=workspace_id)
            users += [
                f"repository {r.name}"
                for r in repositories
                if folded(getattr(r.intake, noun)) == folded(name)
            ]
        c = ISSUES.c
        if noun == "agent":
            users += [f"agent {agent.name}" for agent in fallbacks.relying_on(tx, workspace_id, name)]
            chats = tx[CHATS].by("name", workspace_id=workspace_id)
            users += [f"chat {chat.name}" for chat in chats if chat.agent == name]
            needing = (c.assignee == folded(name)) & c.status.in_([issues.TODO, issues.IN_PROGRESS])
        elif noun == "workflow":
            # An issue that has started has its own copy of the workflow.
            needing = (c.workflow == folded(name)) & (c.status == issues.DRAFT)
        else:
            return users
        numbers = select(c.number).where(c.workspace_id == workspace_id, needing).order_by(c.number)
        return users + [f"issue {row.number}" for row in tx[ISSUES].rows(numbers.limit(_MOST_ISSUES))]


class RuntimeStreams(StreamingUse):
    """A runtime uses its token with every heartbeat."""

    def last_heard(self, tx: Tx, workspace_id: str) -> dict[str, int]:
        c = PRESENCES.c
        heard = select(c.id, c.heard).where(c.workspace_id == workspace_id, c.heard.is_not(None))
        rows = tx[PRESENCES].rows(heard.order_by(c.heard))
        tokens = {each.id: each.credential_id for each in tx[PRESENCES].load(row.id for row in rows)}
        return {tokens[row.id]: row.heard for row in rows if row.id in tokens}
