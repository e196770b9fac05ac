"""Commits a batch of writes together, while each of them succeeds or fails alone."""

import asyncio
import functools
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import structlog

from taskyard.core.errors import TaskyardError
from taskyard.task_store.db.dialects import outage
from taskyard.task_store.db.kinds import Kind
from taskyard.task_store.db.news import News
from taskyard.task_store.db.set_aside import BadRecord
from taskyard.task_store.db.transaction import Tx

log = structlog.get_logger()

RecordKey = tuple[Kind[Any], str]


class Undo(Exception):
    """Raised by a write that wants its changes undone, and its caller to get this result all the same."""

    def __init__(self, result: object) -> None:
        super().__init__("The change was only a trial.")
        self.result = result


@dataclass
class Write:
    """A change that waits for its commit, and then its outcome."""

    run: Callable[[Tx], Any]
    future: asyncio.Future[Any] | None = None
    reads: RecordKey | None = None  # A record that it will ask for, which its batch reads in one query.
    can_wait: bool = False  # Whether it may be left for a later commit. Once it has run, it may not.
    since: float = field(default_factory=time.monotonic)
    blamed: set[RecordKey] = field(default_factory=set)
    result: Any = None
    error: Exception | None = None

    def is_wanted(self) -> bool:
        """Whether its caller is still there."""
        return not (self.future and self.future.done())

    def settle(self) -> None:
        """Give the caller the outcome. With no caller, an unexpected error is logged."""
        if not self.future:
            if self.error and not isinstance(self.error, TaskyardError):
                log.error("a write failed", exc_info=self.error)
        elif not self.is_wanted():
            return
        elif isinstance(self.error, Undo):
            self.future.set_result(self.error.result)
        elif self.error:
            self.future.set_exception(self.error)
        else:
            self.future.set_result(self.result)


def commit(
    batch: Sequence[Write],
    transaction: Callable[[], AbstractContextManager[Tx]],
    is_out_of_time: Callable[[], bool],
) -> list[News]:
    """Commit the writes that succeed, in order, and leave no trace of those that fail.

    Returns the news of each commit. There is only one, unless a write failed. Once time is out, the writes
    that can wait are passed over, and are left with `can_wait` set.
    """
    commits, groups, is_late = [], [batch], False
    while groups:
        if not (group := groups.pop()):
            continue
        done = 0
        try:
            with transaction() as tx:
                _read_ahead(tx, group)
                for write in group:
                    is_late = is_late or (write.can_wait and is_out_of_time())
                    if not (is_late and write.can_wait):
                        write.can_wait = False
                        write.result = write.run(tx)
                    done += 1
            commits.append(tx.news)
        except Exception as error:
            if down := outage(error):
                for write in (write for rest in (group, *groups) for write in rest):
                    write.error, write.can_wait = down, False
                break
            groups += reversed(_regroup(group, done, error))
    return commits


def _read_ahead(tx: Tx, group: Sequence[Write]) -> None:
    wanted = [write.reads for write in group if write.reads]
    for kind in {kind for kind, _ in wanted}:
        tx[kind].load(record_id for other, record_id in wanted if other is kind)


def _regroup(group: Sequence[Write], done: int, error: Exception) -> list[Sequence[Write]]:
    """The groups to try next, in order, after a transaction failed with `done` of its writes made."""
    if isinstance(error, BadRecord) and (error.kind, error.record_id) not in group[done].blamed:
        group[done].blamed.add((error.kind, error.record_id))
        return [group[:done], [Write(functools.partial(_set_aside, error))], group[done:]]
    if len(group) == 1:
        group[0].error, group[0].can_wait = error, False
        return []
    if isinstance(error, TaskyardError | Undo) and done < len(group):
        group[done].error = error
        return [group[:done], group[done + 1 :]]
    # A flush can fail for an earlier write's rows, so the culprit is found by trying each alone.
    return [[write] for write in group]


def _set_aside(error: BadRecord, tx: Tx) -> None:
    if not isinstance(error.__cause__, TaskyardError):
        log.error("the work on a record failed", id=error.record_id, exc_info=error.__cause__)
    tx.set_aside(error.kind, error.record_id, error.cause)
