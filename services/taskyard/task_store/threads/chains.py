"""Chains of agents waking agents, which stop unless a person takes part, and cannot escape their caps."""

from taskyard.core import tasks
from taskyard.core.errors import FailedPrecondition
from taskyard.core.people import is_person
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.threads import inbox
from taskyard.task_store.threads.tables import INBOX
from taskyard.task_store.threads.thread import Thread
from taskyard.v1.common_pb2 import Author
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_SUB_ISSUE, Task

# Splitting an issue has a limit of its own, since one split can well have more parts than a chain has tasks.
_MOST_SUB_ISSUES = 30
_OF_SUB_ISSUE = TASKS.c.source == TASK_SOURCE_SUB_ISSUE


def extend(tx: Tx, author: Author, agent: str, thread: Thread) -> str | None:
    """The chain ID for a task that this author causes: empty for a person, None if the chain is too long."""
    if is_person(author):
        return ""
    # An integration reacts to the thread's latest task, as CI does to a push, so it extends that chain.
    waker = tx[TASKS].get(author.task_id) or tx[TASKS].first("-created", **{thread.field: thread.id})
    if not waker:
        return ""
    chain_id = waker.chain_id or waker.id
    if 1 + tx[TASKS].count(TASKS.c.chain_id == chain_id, ~_OF_SUB_ISSUE) < tasks.MAX_CHAIN:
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


def extend_by_sub_issue(tx: Tx, author: Author) -> str:
    """The chain ID for the task of a sub-issue that an agent files. One too many is refused."""
    splitter = tx[TASKS][author.task_id]
    chain_id = splitter.chain_id or splitter.id
    if tx[TASKS].count(TASKS.c.chain_id == chain_id, _OF_SUB_ISSUE) >= _MOST_SUB_ISSUES:
        raise FailedPrecondition(
            f"Agents have filed {_MOST_SUB_ISSUES} sub-issues since a person last took part, which is the "
            "most; do the rest yourself, or ask a person."
        )
    return chain_id


def go_on_from(task: Task, earlier: Task) -> None:
    """Keep a task that no person has asked for in the chain of an earlier one, and under the same caps."""
    task.chain_id, task.cause_issue_ids[:] = earlier.chain_id or earlier.id, earlier.cause_issue_ids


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
