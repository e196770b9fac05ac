"""Calling runtimes offline and attempts overdue: only with a witness, and checked inside the transaction."""

from taskyard.core import times
from taskyard.internal.v1.store_pb2 import Witness
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import presence
from taskyard.task_store.tasks import outcomes
from taskyard.v1 import task_pb2

VERDICTS_PER_TICK = 200


def longest_gap(tx: Tx) -> int:
    """A stall of ours that is shorter than this cannot make a beating runtime look silent."""
    return (times.micros(tx.timings.offline_after) - times.micros(tx.timings.heartbeat_interval)) * 2 // 3


def renewed(tx: Tx, witness: Witness) -> Witness:
    """The witness goes on if this tick came soon enough after the last. Otherwise it starts anew."""
    unbroken = 0 <= tx.now - times.micros(witness.last_time) <= longest_gap(tx)
    now = times.timestamp(tx.now)
    return Witness(since_time=witness.since_time if unbroken else now, last_time=now)


def earliest(tx: Tx, witness: Witness) -> int:
    """When this witness will have seen one whole window."""
    return times.micros(witness.since_time) + times.micros(tx.timings.offline_after)


def judge_runtimes(tx: Tx) -> None:
    window = times.micros(tx.timings.offline_after)
    for link in tx.links.where(tx.links.c.heard <= tx.now - window, limit=VERDICTS_PER_TICK):
        presence.go_offline(tx, link, f"It was silent for {times.spoken_span(window)}.")


def judge_attempts(tx: Tx) -> None:
    for claim in tx.claims.where(tx.claims.c.due <= tx.now, limit=VERDICTS_PER_TICK):
        if not claim.live:  # an earlier verdict of this tick ended it
            continue
        if claim.started:
            why = f"It ran for longer than {times.spoken_span(times.micros(claim.run_timeout))}."
        else:
            allowed = times.spoken_span(times.micros(tx.timings.dispatch_timeout))
            why = f"Its tool did not start within {allowed}."
        outcomes.fail(tx, tx.tasks[claim.attempt.task_id], task_pb2.FAILURE_REASON_TIMEOUT, why)
