"""What a scheduler's tick makes the store do: everything that has fallen due, and the sweep."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

import structlog
from sqlalchemy import func, select

from taskyard.core import times
from taskyard.core.errors import TaskyardError
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.task_store import events
from taskyard.task_store.autopilots import firing
from taskyard.task_store.db import schema
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import api as runtimes
from taskyard.task_store.runtimes import quota, verdicts
from taskyard.task_store.settings import StoreSettings
from taskyard.task_store.tasks import checkpoints, logs
from taskyard.task_store.workflows import recovery

log = structlog.get_logger()

Duty = Callable[[Tx], object]

_RECEIPTS_KEPT = timedelta(days=1)
_RUNTIMES_KEPT = timedelta(days=7)
_AFTER_A_BUG = times.SECOND  # a duty that fails stays due, and must not make the scheduler spin

# Each column that holds a due time, and the duty that acts on it.
_TIMERS = (
    (schema.autopilots.c.due, firing.fire_due),
    (schema.issues.c.due, recovery.retry_due_issues),
    (schema.steps.c.due, recovery.release_due_steps),
    (schema.runtimes.c.due, quota.lift_due),
    (schema.claims.c.due, verdicts.judge_attempts),
    (schema.links.c.heard, verdicts.judge_runtimes),
)
_EARLIEST = select(
    *(select(func.min(column)).where(column.is_not(None)).scalar_subquery() for column, _ in _TIMERS)
)


def _schedule(tx: Tx, witness: pb.Witness) -> list[tuple[int, Duty]]:
    """When each duty is next due."""
    tx.flush()
    schedule: list[tuple[int, Duty]] = []
    for (_, duty), due in zip(_TIMERS, tx.connection.execute(_EARLIEST).one(), strict=True):
        if due is None:
            continue
        if duty is verdicts.judge_runtimes:
            due += times.micros(tx.timings.offline_after)
        if duty in (verdicts.judge_runtimes, verdicts.judge_attempts):
            due = max(due, verdicts.earliest(tx, witness))
        schedule.append((due, duty))
    return schedule


async def tick(database: Database, settings: StoreSettings, request: pb.TickRequest) -> pb.TickResponse:
    """Each duty is a write of its own, so one that fails holds up no other. They share a commit."""

    def witness(tx: Tx) -> pb.Witness:
        tx.timings = request.timings
        return verdicts.renewed(tx, request.witness)

    def if_due(duty: Duty) -> Duty:
        return lambda tx: (
            any(d is duty and due <= tx.now for due, d in _schedule(tx, witness(tx))) and duty(tx)
        )

    def answer(tx: Tx) -> tuple[pb.TickResponse, list[Duty]]:
        renewed = witness(tx)
        schedule = _schedule(tx, renewed)
        wait = min([verdicts.longest_gap(tx) // 3, *(max(due - tx.now, 0) for due, _ in schedule)])
        response = pb.TickResponse(witness=renewed, next_in=times.duration(wait))
        return response, [duty for due, duty in schedule if due <= tx.now]

    response, duties = await database.write(answer)
    sweeps = _sweeps(settings) if request.sweep else []
    outcomes = await asyncio.gather(
        *map(database.write, [*map(if_due, duties), *sweeps]), return_exceptions=True
    )
    for outcome in outcomes:
        if isinstance(outcome, TaskyardError) and outcome.reason in ("DATABASE_UNAVAILABLE", "DISK_FULL"):
            raise outcome
        if isinstance(outcome, BaseException):
            log.error("a duty failed", exc_info=outcome)
            response.next_in.CopyFrom(times.duration(_AFTER_A_BUG))
    response.sweep_unfinished = any(outcome is True for outcome in outcomes[len(duties) :])
    return response


def _sweeps(settings: StoreSettings) -> list[Duty]:
    """Each deletes a little, to keep the writers' turn short, and says whether more is left."""

    def sweep(trim: Callable[[Tx, int, int], int], kept: timedelta, limit: int) -> Duty:
        return lambda tx: trim(tx, tx.now - times.from_timedelta(kept), limit) >= limit

    return [
        sweep(events.trim, settings.event_retention, 2000),
        sweep(logs.trim, settings.log_retention, 500),
        sweep(checkpoints.trim, settings.checkpoint_retention, 2),
        sweep(runtimes.trim, _RUNTIMES_KEPT, 100),
        sweep(_trim_receipts, _RECEIPTS_KEPT, 2000),
    ]


def _trim_receipts(tx: Tx, before: int, limit: int) -> int:
    c = tx.receipts.c
    return tx.receipts.purge(c.id.in_(select(c.id).where(c.created < before).limit(limit)))
