"""Tells a scheduler what it needs for its verdicts, and commits those whose facts still hold.

The verdicts themselves are made in `scheduler/verdicts.py`.
"""

from sqlalchemy import func, select

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.core.leases import Window
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.internal.v1.records_pb2 import Claim, Presence
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.runtimes import leases, presence
from taskyard.task_store.queue.tables import CLAIMS, PRESENCES, TASKS
from taskyard.task_store.queue.tasks import outcomes
from taskyard.v1 import task_pb2

_PER_TICK = 200


def late_runtimes(tx: Tx, window: Window) -> list[pb.LateRuntime]:
    """The online runtimes that have missed a heartbeat, as a scheduler with this window counts it."""
    c = PRESENCES.c
    spare = window.offline_after - window.heartbeat_interval
    # A runtime of a scheduler with a longer window beats less often, so its lease decides whether it is late.
    is_late = func.coalesce(c.lease_end, c.heard + window.offline_after) < tx.now + spare
    query = (
        select(c.id, c.workspace_id)
        .where(c.heard.is_not(None), is_late)
        .order_by(c.lease_end, c.heard)
        .limit(_PER_TICK)
    )
    workspace_ids = {row.id: row.workspace_id for row in tx[PRESENCES].rows(query)}
    tx[PRESENCES].load(workspace_ids)
    late = []
    for runtime_id, lease in leases.of(tx, workspace_ids).items():
        present = tx[PRESENCES].get(runtime_id) or Presence(
            id=runtime_id, workspace_id=workspace_ids[runtime_id]
        )
        end = _lease_end(present, lease, window)
        live = _live_claims(tx, present) if end <= tx.now else []
        late.append(
            pb.LateRuntime(
                workspace_id=present.workspace_id,
                runtime_id=present.id,
                heard_time=times.timestamp(lease.heard),
                lease_end_time=times.timestamp(end),
                offline_after=times.duration(_promised(present, window)),
                attempts=[_described(tx, claim) for claim in live],
            )
        )
    return late


def due_attempts(tx: Tx, window: Window) -> list[pb.LiveAttempt]:
    """The live attempts whose deadline will have passed by a scheduler's next tick but one."""
    soon = CLAIMS.c.due <= tx.now + 2 * window.tick_interval
    return [_described(tx, claim) for claim in tx[CLAIMS].where(soon, order=[CLAIMS.c.due], limit=_PER_TICK)]


def _promised(present: Presence, window: Window) -> int:
    # Release 0.1.0 did not store the window that it told a runtime.
    return times.micros(present.timings.offline_after) or window.offline_after


def _lease_end(present: Presence, lease: leases.Lease, window: Window) -> int:
    return max(lease.end, lease.heard + _promised(present, window))


def _live_claims(tx: Tx, present: Presence) -> list[Claim]:
    return [claim for claim in tx[CLAIMS].by(runtime_id=present.id) if claim.live]


def _described(tx: Tx, claim: Claim) -> pb.LiveAttempt:
    task = tx[TASKS].get(claim.attempt.task_id) or task_pb2.Task(workspace_id=claim.workspace_id)
    return pb.LiveAttempt(
        attempt=claim.attempt,
        task=rules.retry_facts(task),
        deadline_time=claim.deadline_time,
        waits_offline=claim.waits_offline,
    )


def _is_witnessed(tx: Tx, request: pb.JudgeRequest) -> bool:
    """Whether the verdict reached its turn so soon after the tick that no stall can have come between."""
    return 0 <= tx.now - times.micros(request.witness.last_time) <= Window.of(request.timings).longest_stall


def commit_offline(tx: Tx, request: pb.JudgeRequest, verdict: pb.OfflineVerdict) -> bool:
    """Take a runtime offline, unless it has been heard, its lease holds, or its attempts have changed."""
    present, window = tx[PRESENCES].get(verdict.runtime_id), Window.of(request.timings)
    lease = leases.of(tx, [verdict.runtime_id], lock=True).get(verdict.runtime_id)
    if not (lease and _is_witnessed(tx, request)):
        return False
    # A runtime whose presence is damaged must be judged all the same, or its attempts would never end.
    present = present or tx[PRESENCES].add(Presence(id=verdict.runtime_id, workspace_id=tx.workspace_id))
    sequels = {claim_id(each.seen.attempt): each.sequel for each in verdict.attempts}
    if (
        lease.heard != times.micros(verdict.heard_time)
        or tx.now < _lease_end(present, lease, window)
        or sequels.keys() != {claim.id for claim in _live_claims(tx, present)}
    ):
        return False
    why = f"It was silent for {times.spoken_span(_promised(present, window))}."
    presence.go_offline(tx, present, lease.heard, why, sequels)
    return True


def commit_overdue(tx: Tx, request: pb.JudgeRequest, verdict: pb.AttemptVerdict) -> bool:
    """Fail an attempt for its timeout, unless it has ended or its deadline has moved."""
    claim = tx[CLAIMS].get(claim_id(verdict.seen.attempt))
    if not (claim and claim.live and claim.deadline_time == verdict.seen.deadline_time):
        return False
    if not (_is_witnessed(tx, request) and 0 < times.micros(claim.deadline_time) <= tx.now):
        return False
    with blaming(CLAIMS, claim.id):
        if claim.started:
            why = f"It ran for longer than {times.spoken_span(times.micros(claim.run_timeout))}."
        else:
            own = times.micros(tx[PRESENCES][claim.runtime_id].timings.dispatch_timeout)
            allowed = times.spoken_span(own or times.micros(request.timings.dispatch_timeout))
            why = f"Its tool did not start within {allowed}."
        task, requeue = tx[TASKS][claim.attempt.task_id], verdict.sequel == pb.SEQUEL_REQUEUE
        outcomes.fail(tx, task, task_pb2.FAILURE_REASON_TIMEOUT, why, requeue=requeue)
    return True
