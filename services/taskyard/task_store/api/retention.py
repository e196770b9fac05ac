"""Deletes old history, if `--history-retention` asks for that. It spares what any work may still need."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select

from taskyard.core import issues, tasks, times
from taskyard.task_store.autopilots import runs
from taskyard.task_store.autopilots.tables import RUNS
from taskyard.task_store.db import trash
from taskyard.task_store.db.duties import Duty
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import relations
from taskyard.task_store.issues.attachments import remove as remove_attachment
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import CLAIMS, LINES, TASKS, UPLOADS, log_batches
from taskyard.task_store.queue.tasks import checkpoints
from taskyard.task_store.threads import attachments
from taskyard.task_store.threads.tables import ATTACHMENTS, CHATS, COMMENTS, INBOX
from taskyard.v1.autopilot_pb2 import AutopilotRun
from taskyard.v1.inbox_pb2 import InboxItem
from taskyard.v1.task_pb2 import Task


def sweeps(kept: timedelta | None) -> list[Duty[Any]]:
    """The duties that delete old tasks, inbox items, firings and attachments. None keeps everything."""
    if kept is None:
        return []
    span = times.from_timedelta(kept)

    def delete_task(tx: Tx, task: Task) -> None:
        if times.micros(task.end_time) < tx.now - span:
            _delete_task(tx, task)
        else:  # Release 0.1.0 stored it without the column `ended`, which saving fills in.
            tx[TASKS].save(task)

    def delete_item(tx: Tx, item: InboxItem) -> None:
        tx[INBOX].purge(INBOX.c.id == item.id)

    def delete_firing(tx: Tx, run: AutopilotRun) -> None:
        tx[RUNS].purge(RUNS.c.id == run.id)

    return [
        Duty(TASKS, lambda tx: _expired_tasks(tx.now - span), delete_task),
        Duty(INBOX, lambda tx: _expired_items(tx.now - span), delete_item),
        Duty(RUNS, lambda tx: _expired_firings(tx.now - span), delete_firing),
        Duty(ATTACHMENTS, lambda tx: _expired_attachments(tx.now - span), remove_attachment),
    ]


def _has_status(issue_id: ColumnElement[str], *statuses: int) -> ColumnElement[bool]:
    return exists().where(ISSUES.c.id == issue_id, ISSUES.c.status.in_(statuses))


def _is_closed(issue_id: ColumnElement[str]) -> ColumnElement[bool]:
    return issue_id.is_(None) | _has_status(issue_id, issues.COMPLETED, issues.ARCHIVED)


def _expired_tasks(before: int) -> ColumnElement[bool]:
    c, other = TASKS.c, TASKS.table.alias().c
    # A follow-up continues from its lane's latest completed task, and a reopened workflow from its steps.
    superseded = exists().where(
        other.lane == c.lane, other.created > c.created, other.status == tasks.COMPLETED
    )
    # A rerun begins a new line of work, and the line before it can still be taken into the result.
    set_aside = exists().where(other.lane == c.lane, other.created > c.created, LINES.c.id == other.id)
    chat_at_work = exists().where(other.chat_id == c.chat_id, other.status.in_(tasks.OPEN))
    unneeded = (
        (c.issue_id.is_(None) & ~exists().where(CHATS.c.id == c.chat_id))
        | _has_status(c.issue_id, issues.ARCHIVED)
        | (_is_closed(c.issue_id) & c.step_id.is_(None) & superseded & ~set_aside & ~chat_at_work)
    )
    return (
        (c.created < before)
        & (func.coalesce(c.ended, c.created) < before)
        & c.status.not_in(tasks.OPEN)
        & unneeded
        & ~relations.is_built_on(c.issue_id)
        & ~exists().where(CLAIMS.c.task_id == c.id)
        & ~exists().where(COMMENTS.c.asked_by == c.id, COMMENTS.c.open_in.is_not(None))
        & ~exists().where(INBOX.c.subject_id == c.id, INBOX.c.unread_in.is_not(None))
    )


def _expired_items(before: int) -> ColumnElement[bool]:
    return (INBOX.c.created < before) & INBOX.c.unread_in.is_(None) & _is_closed(INBOX.c.issue_id)


def _expired_firings(before: int) -> ColumnElement[bool]:
    return (RUNS.c.created < before) & ~runs.is_unfinished() & _is_closed(RUNS.c.issue_id)


def _expired_attachments(before: int) -> ColumnElement[bool]:
    return (ATTACHMENTS.c.created < before) & _has_status(ATTACHMENTS.c.thread_id, issues.ARCHIVED)


def _delete_task(tx: Tx, task: Task) -> None:
    """Delete a task with its log, its checkpoints, the comments that it answered, and those that it wrote."""
    if thread_id := task.issue_id or task.chat_id:
        c = COMMENTS.c
        during = c.created.between(times.micros(task.create_time), times.micros(task.end_time) + times.MINUTE)
        written = tx[COMMENTS].where(c.thread_id == thread_id, c.agent == task.agent, during)
        own = [comment.id for comment in written if comment.author.task_id == task.id]
        doomed = c.id.in_([*own, *task.comment_ids]) & c.open_in.is_(None)
        attachments.discard(tx, ATTACHMENTS.c.comment_id.in_(select(c.id).where(doomed)))
        tx[COMMENTS].purge(doomed)
    checkpoints.discard(tx, tx[UPLOADS].by(task_id=task.id))
    trash.put(tx, log_batches.c.task_id, task.id)
    if (line := tx[LINES].get(task.line_id)) and line.latest.task_id == task.id:
        tx[LINES].delete(line)
    tx[TASKS].delete(task)
