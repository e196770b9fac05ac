"""Agents' questions. One stays open until a person answers it, or the work that asked it ends."""

from collections.abc import Iterable

from taskyard.core import tasks
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import TaskEnded, TaskWithdrawn
from taskyard.task_store.threads import inbox
from taskyard.task_store.threads.tables import COMMENTS
from taskyard.v1.comment_pb2 import Comment


def still_open(tx: Tx, thread_id: str, agent: str = "") -> list[Comment]:
    """The questions in a thread that wait for an answer: all of them, or one agent's."""
    return [each for each in tx[COMMENTS].by(open_in=thread_id) if agent in ("", each.author.name)]


def asked_by(tx: Tx, task_id: str) -> list[Comment]:
    """All the questions that a task has asked."""
    return tx[COMMENTS].by(asked_by=task_id)


def is_waited_for(tx: Tx, task_id: str) -> bool:
    """Whether a task has asked a question that is still open."""
    return any(question.awaits_answer for question in asked_by(tx, task_id))


def close(tx: Tx, questions: Iterable[Comment]) -> None:
    """Stop waiting for the answers to these questions, and take them out of the inbox."""
    for question in questions:
        if question.awaits_answer:
            question.awaits_answer = False
            tx[COMMENTS].updated(question)
            inbox.dealt_with(tx, subject_id=question.id)


def task_ended(tx: Tx, fact: TaskEnded | TaskWithdrawn) -> None:
    """Close the questions of a task that was cancelled."""
    if fact.task.status == tasks.CANCELLED and fact.task.attempts:
        close(tx, asked_by(tx, fact.task.id))
