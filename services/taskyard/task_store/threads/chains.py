"""Chains of agents waking agents, which stop unless a person takes part, and cannot escape their caps."""

from taskyard.core import tasks
from taskyard.core.people import is_person
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.threads import inbox
from taskyard.task_store.threads.tables import INBOX
from taskyard.task_store.threads.thread import Thread
from taskyard.v1.common_pb2 import Author
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task


def extend(tx: Tx, author: Author, agent: str, thread: Thread) -> str | None:
    """The chain ID for a task that this author causes: empty for a person, None if the chain is too long."""
    if is_person(author):
        return ""
    # An integration reacts to the thread's latest task, as CI does to a push, so it extends that chain.
    waker = tx[TASKS].get(author.task_id) or tx[TASKS].first("-created", **{thread.field: thread.id})
    if not waker:
        return ""
    chain_id = waker.chain_id or waker.id
    if 1 + tx[TASKS].count(TASKS.c.chain_id == chain_id) < tasks.MAX_CHAIN:
        return chain_id
    if not tx[INBOX].first(subject_id=chain_id, kind=inbox.CHAIN_STOPPED):
        record = thread.record
        inbox.tell(
            tx,
            inbox.CHAIN_STOPPED,
            record if isinstance(record, Issue) else waker,
            subject_id=chain_id,
            title=f"A chain of agents was stopped after {tasks.MAX_CHAIN} tasks",
            message=f"{author.name} called on {agent}, but no person had taken part since the chain began.",
            remedy=Remedy.RESTART_CHAIN if isinstance(record, Issue) else Remedy.RESTART_CHAT_CHAIN,
            chat=thread.id,
            text=f"@{agent} go on",
        )
    return None


def hold_to_cause(tx: Tx, task: Task, author: Author) -> None:
    """Make a task that an agent starts count against the caps of that agent's work, and rank no higher."""
    if cause := tx[TASKS].get(author.task_id):
        task.priority = min(task.priority, cause.priority)
        causes = dict.fromkeys([cause.issue_id, *cause.cause_issue_ids])
        task.cause_issue_ids[:] = [each for each in causes if each and each != task.issue_id]


def person_took_part(tx: Tx, thread: Thread) -> None:
    """Mark as read the items about chains that were stopped in a thread."""
    for item in tx[INBOX].by(unread_in=thread.workspace_id, kind=inbox.CHAIN_STOPPED):
        if thread.id in (item.issue_id, item.chat_id):
            inbox.dealt_with(tx, subject_id=item.subject_id, kind=inbox.CHAIN_STOPPED)
