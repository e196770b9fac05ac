"""What a scheduler's tick makes the store do: tell of late runtimes, do what is due, and sweep."""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Awaitable, Iterable
from typing import Any

import structlog
from sqlalchemy import func, select

from taskyard.core import times
from taskyard.core.errors import TaskyardError
from taskyard.core.leases import Window
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.concurrency import together
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.api import wiring
from taskyard.task_store.db import trash
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.duties import Duty
from taskyard.task_store.db.tables import SET_ASIDE
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.runtimes import verdicts
from taskyard.task_store.settings import StoreSettings

log = structlog.get_logger()

_AFTER_A_BUG = times.SECOND  # A duty that fails stays due, and must not make the scheduler spin.


def _in_a_workspace(duty: Duty[Any]) -> Any:
    """The rows of a deleted workspace wait in the trash, and no duty acts on them."""
    return duty.kind.c.workspace_id.in_(select(WORKSPACES.c.id))


_NEXT_DUE = select(
    *(
        select(func.min(duty.kind.c.due))
        .where(duty.kind.c.due.is_not(None), _in_a_workspace(duty))
        .scalar_subquery()
        for duty in wiring.TIMERS
    )
)


async def tick(database: Database, settings: StoreSettings, request: pb.TickRequest) -> pb.TickResponse:
    """Answer one tick. Each duty is a write of its own, so one that fails holds up no other."""
    window = Window.of(request.timings)

    def look(tx: Tx) -> tuple[pb.TickResponse, list[Duty[Any]]]:
        next_due = zip(wiring.TIMERS, tx.connection.execute(_NEXT_DUE).one(), strict=True)
        waits = [(duty, max(due - tx.now, 0)) for duty, due in next_due if due is not None]
        response = pb.TickResponse(
            now_time=times.timestamp(tx.now),
            next_in=times.duration(min([window.tick_interval, *(wait for _, wait in waits)])),
            late_runtimes=verdicts.late_runtimes(tx, window),
            due_attempts=verdicts.due_attempts(tx, window),
        )
        return response, [duty for duty, wait in waits if not wait]

    response, timers = await database.read(look)
    if workspace_ids := {late.workspace_id for late in response.late_runtimes}:
        # A runtime may be late only because its workspace's turn is stuck. Waiting for that turn here makes
        # such a stall show in the tick's time, which is how a scheduler learns that it is no witness.
        await together(*(database.write(each, lambda _: None) for each in workspace_ids))
        response, timers = await database.read(look)

    work: list[Awaitable[bool]] = [_perform(database, duty) for duty in timers]
    if request.sweep:
        work += [_perform(database, duty) for duty in wiring.sweeps(settings)]
        work += [database.write_without_turn(trash.CLEAN_UP, trim) for trim in wiring.trims(settings)]
        work.append(trash.empty_some(database))
    outcomes = await _each_alone(work)
    if None in outcomes:
        response.next_in.CopyFrom(times.duration(min(_AFTER_A_BUG, window.tick_interval)))
    response.sweep_unfinished = any(outcomes[len(timers) :])
    return response


async def _perform(database: Database, duty: Duty[Any]) -> bool:
    """Do a duty on some of its records, each in its workspace's turn, and say whether more may be left."""

    def find(tx: Tx) -> list[Any]:
        c = duty.kind.c
        set_aside = select(SET_ASIDE.c.id).where(SET_ASIDE.c.id == duty.kind.table.name + "/" + c.id).exists()
        query = select(c.workspace_id, c.id).where(duty.condition(tx), _in_a_workspace(duty))
        # Setting a record aside clears its `due`, which ends its timers. A sweep has no such column.
        query = query.order_by(c.due, c.id) if duty in wiring.TIMERS else query.where(~set_aside)
        return tx[duty.kind].rows(query.limit(duty.limit))

    found, by_workspace = await database.read(find), defaultdict(list)
    for workspace_id, record_id in found:
        by_workspace[workspace_id].append(record_id)
    await together(
        *(
            database.write(key, functools.partial(duty.run, record_ids=ids))
            for key, ids in by_workspace.items()
        )
    )
    return len(found) == duty.limit


async def judge(database: Database, request: pb.JudgeRequest) -> pb.JudgeResponse:
    """Commit each verdict whose facts still hold, in its workspace's turn."""
    work: list[Awaitable[bool]] = []
    for offline in request.offline:
        change = functools.partial(verdicts.commit_offline, request=request, verdict=offline)
        work.append(database.write(offline.workspace_id, change))
    for overdue in request.overdue:
        change = functools.partial(verdicts.commit_overdue, request=request, verdict=overdue)
        work.append(database.write(overdue.seen.task.workspace_id, change))
    return pb.JudgeResponse(committed=(await _each_alone(work)).count(True))


async def _each_alone(work: Iterable[Awaitable[bool]]) -> list[bool | None]:
    """The results of the work, with None where it failed. Only a failure of the database is raised."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, TaskyardError) and outcome.reason in ("DATABASE_UNAVAILABLE", "DISK_FULL"):
            raise outcome
        if isinstance(outcome, BaseException):
            log.error("a duty failed", exc_info=outcome)
    return [None if isinstance(outcome, BaseException) else outcome for outcome in outcomes]
