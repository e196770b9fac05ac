"""Chains of agents waking agents, which stop unless a person takes part."""

from taskyard.core import tasks
from taskyard.task_store import inbox
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.common_pb2 import Author
from taskyard.v1.issue_pb2 import Issue


def extend(tx: Tx, author: Author, agent: str, place: Issue | Chat) -> str | None:
    """The chain of a task that this author causes: empty for a person, and None if it is too long."""
    if not author.task_id:
        return ""
    waker = tx.tasks[author.task_id]
    chain_id = waker.chain_id or waker.id
    if 1 + tx.tasks.count(tx.tasks.c.chain_id == chain_id) < tasks.MAX_CHAIN:
        return chain_id
    if not tx.inbox.first(subject_id=chain_id, kind=inbox.CHAIN_STOPPED):
        verb = f"issue comment {place.number}" if isinstance(place, Issue) else f"chat send {place.name}"
        inbox.tell(
            tx,
            inbox.CHAIN_STOPPED,
            place if isinstance(place, Issue) else waker,
            subject_id=chain_id,
            title=f"A chain of agents was stopped after {tasks.MAX_CHAIN} tasks",
            message=f"{author.name} called on {agent}, but no person had taken part since the chain began.",
            command=f'{verb} "@{agent} go on"',
        )
    return None
