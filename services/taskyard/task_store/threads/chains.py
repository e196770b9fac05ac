"""Chains of agents waking agents, which stop unless a person takes part."""

from taskyard.core import tasks
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.threads import inbox
from taskyard.task_store.threads.tables import INBOX
from taskyard.task_store.threads.thread import Thread
from taskyard.v1.common_pb2 import Author
from taskyard.v1.issue_pb2 import Issue


def extend(tx: Tx, author: Author, agent: str, thread: Thread) -> str | None:
    """The chain ID for a task that this author causes: empty for a person, None if the chain is too long."""
    if not author.task_id:
        return ""
    waker = tx[TASKS][author.task_id]
    chain_id = waker.chain_id or waker.id
    if 1 + tx[TASKS].count(TASKS.c.chain_id == chain_id) < tasks.MAX_CHAIN:
        return chain_id
    if not tx[INBOX].first(subject_id=chain_id, kind=inbox.CHAIN_STOPPED):
        inbox.tell(
            tx,
            inbox.CHAIN_STOPPED,
            thread.record if isinstance(thread.record, Issue) else waker,
            subject_id=chain_id,
            title=f"A chain of agents was stopped after {tasks.MAX_CHAIN} tasks",
            message=f"{author.name} called on {agent}, but no person had taken part since the chain began.",
            command=f'{thread.reply_command} "@{agent} go on"',
        )
    return None
