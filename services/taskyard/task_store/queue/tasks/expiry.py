"""Deleting old checkpoints. The only copy of some work goes only after a warning has stood for a while."""

import functools
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, or_

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.task_store.db.duties import Duty
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import WorkExpired, WorkExpiring
from taskyard.task_store.queue.sources import Source, source_of
from taskyard.task_store.queue.tables import TASKS, UPLOADS
from taskyard.task_store.queue.tasks.checkpoints import discard

_ABANDONED_AFTER = times.DAY
_LONGEST_NOTICE = 7 * times.DAY


def sweeps(kept: timedelta) -> list[Duty[Upload]]:
    """The duties to discard old checkpoints that nothing can still need, and uploads that never finished."""
    c, retention = UPLOADS.c, times.from_timedelta(kept)
    notice = min(retention // 4, _LONGEST_NOTICE)

    def nearly_expired(tx: Tx) -> ColumnElement[bool]:
        in_use = or_(
            TASKS.c.status.in_(rules.OPEN), *(each.needs_checkpoints() for each in tx.extensions(Source))
        )
        needed = exists().where(TASKS.c.id == c.task_id, in_use)
        is_due = (c.created < tx.now - retention + notice) & (func.coalesce(c.kept_until, 0) <= tx.now)
        is_reused = exists().where(UPLOADS.table.alias().c.parent_id == c.id).correlate(UPLOADS.table)
        return is_due & c.task_id.is_not(None) & ~needed & ~is_reused

    def abandoned(tx: Tx) -> ColumnElement[bool]:
        return (c.created < tx.now - _ABANDONED_AFTER) & c.task_id.is_(None)

    return [
        Duty(UPLOADS, nearly_expired, functools.partial(_expire, retention=retention, notice=notice)),
        Duty(UPLOADS, abandoned, lambda tx, upload: discard(tx, [upload])),
    ]


def _expire(tx: Tx, upload: Upload, *, retention: int, notice: int) -> None:
    checkpoint = upload.checkpoint
    task = tx[TASKS].get(checkpoint.attempt.task_id)
    end = times.micros(upload.create_time) + retention
    if task and task.work.checkpoint_id == checkpoint.id and source_of(tx, task).is_only_copy(tx, task):
        # A later task that changed nothing has stored the same files again, so they last as long as its do.
        newest = tx[UPLOADS].first("-attempt_time", "-created", line_id=checkpoint.line_id)
        if newest and newest.checkpoint.work.commit == checkpoint.work.commit:
            end = max(end, times.micros(newest.create_time) + retention)
        if tx.now < end - notice:
            upload.warned, end = False, end - notice
        elif not upload.warned:
            upload.warned, end = True, max(end, tx.now + notice)
            tx.announce(WorkExpiring(task, end))
    if tx.now < end:
        upload.kept_until_time.CopyFrom(times.timestamp(end))
        tx[UPLOADS].save(upload)
        return
    discard(tx, [upload])
    if task and upload.warned:
        tx.announce(WorkExpired(task))
