"""Heartbeats: renewing a runtime's lease, and reconciling what it holds with what it owns."""

from collections import defaultdict
from collections.abc import Sequence

from taskyard.core import capabilities, limits, times
from taskyard.core import tasks as rules
from taskyard.core.errors import Unauthenticated
from taskyard.core.text import shorten
from taskyard.internal.v1.records_pb2 import Claim, Presence
from taskyard.internal.v1.store_pb2 import Uplink
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.access.callers import valid_credential
from taskyard.task_store.access.tables import CREDENTIALS
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import claims, commands
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.dispatch import assignments
from taskyard.task_store.queue.runtimes import holds, leases, presence
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.queue.tables import CLAIMS, PRESENCES, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import outcomes
from taskyard.task_store.queue.tasks.queries import attempt_on
from taskyard.v1 import runtime_stream_pb2 as pb
from taskyard.v1 import task_pb2

_LONGEST_FREEZE = limits.RUN_DAYS * times.DAY


def renew_routine(tx: Tx, exchange_id: str, uplinks: Sequence[Uplink]) -> dict[int, pb.HeartbeatAck]:
    """Answer, by stream, the heartbeats that change nothing but a lease. This needs no turn.

    The others are left for `reconcile`. The leases are locked before anything is read, so no verdict can
    come between that reading and the renewal.
    """
    runtime_ids = leases.lock_for_renewal(tx, (uplink.runtime_id for uplink in uplinks))
    tx[RUNTIMES].load(runtime_ids)
    tx[CREDENTIALS].load(present.credential_id for present in tx[PRESENCES].load(runtime_ids))
    owned: dict[str, dict[str, Claim]] = defaultdict(dict)
    for claim in tx[CLAIMS].where(CLAIMS.c.runtime_id.in_(runtime_ids)):
        owned[claim.runtime_id][claim.id] = claim
    acks, renewed, free_disk = {}, [], {}
    for uplink in uplinks:
        present = presence.current(tx, exchange_id, uplink) if uplink.runtime_id in runtime_ids else None
        if present and _is_routine(tx, present, uplink.heartbeat, owned[present.id]):
            acks[uplink.stream] = _ack(uplink.heartbeat, owned[present.id])
            renewed.append(present)
            free_disk.update(_free_disk(present, uplink.heartbeat))
    leases.renew(tx, renewed, free_disk)
    return acks


def _is_routine(tx: Tx, present: Presence, beat: pb.Heartbeat, owned: dict[str, Claim]) -> bool:
    try:
        valid_credential(tx, present.credential_id)
    except Unauthenticated:
        return False
    runtime = tx[RUNTIMES].get(present.id)
    held = {claim_id(each.attempt): each for each in beat.held}
    return (
        present.reconciled
        and runtime is not None
        and (runtime.draining, runtime.fault) == _condition(beat)
        and held.keys() == owned.keys()
        and not any(claim.commands for claim in owned.values())
        and not any(_newly_frozen(owned[key], each) for key, each in held.items())
    )


def _free_disk(present: Presence, beat: pb.Heartbeat) -> dict[str, int]:
    return {present.id: beat.free_disk_bytes} if beat.HasField("free_disk_bytes") else {}


def _condition(beat: pb.Heartbeat) -> tuple[bool, str]:
    return beat.draining, shorten(beat.fault, limits.FAILURE_MESSAGE_BYTES)


def _ack(beat: pb.Heartbeat, owned: dict[str, Claim]) -> pb.HeartbeatAck:
    live = {key for key, claim in owned.items() if claim.live}
    attempts = (held.attempt for held in beat.held if claim_id(held.attempt) in live)
    return pb.HeartbeatAck(sequence=beat.sequence, owned=attempts)


def _newly_frozen(claim: Claim, held: pb.HeldAttempt) -> int:
    """How much longer a live attempt has been frozen than its deadline allows for so far."""
    frozen = min(times.micros(held.frozen), _LONGEST_FREEZE)
    return max(frozen - times.micros(claim.frozen), 0) if claim.live else 0


def reconcile(tx: Tx, present: Presence, beat: pb.Heartbeat) -> list[pb.AttachResponse]:
    """Apply any heartbeat, in its workspace's turn. Returns its answer, and what must be sent again."""
    valid_credential(tx, present.credential_id)
    presence.heard(tx, present, _free_disk(present, beat))
    runtime = tx[RUNTIMES][present.id]
    if (runtime.draining, runtime.fault) != _condition(beat):
        with holds.changing(tx, runtime, beat.fault):
            runtime.draining, runtime.fault = _condition(beat)

    not_held = {claim.id: claim for claim in tx[CLAIMS].by(runtime_id=present.id)}
    answers, knows_all = [pb.AttachResponse(heartbeat_ack=_ack(beat, not_held))], True
    for held in beat.held:
        if not (claim := not_held.pop(claim_id(held.attempt), None)):
            knows_all &= _await_exit(tx, present, held)
            continue
        if claim.commands:
            # These go before the answer, which would otherwise stop a paused attempt as a cancel does.
            answers[:0] = commands.acknowledge(tx, claim, held.last_command)
        if frozen := _newly_frozen(claim, held):
            claim.frozen.CopyFrom(times.duration(times.micros(claim.frozen) + frozen))
            claims.set_deadline(tx, claim, times.micros(claim.deadline_time) + frozen)
    for claim in not_held.values():
        with blaming(CLAIMS, claim.id):
            answers += _settle_not_held(tx, present, claim)
    # After the database was restored from a backup, a runtime may hold attempts that the store has never
    # heard of. It gets no work until they are gone, because their numbers would be given out again.
    if present.reconciled != knows_all:
        present.reconciled = knows_all
        tx[PRESENCES].save(present)
        tx.wake_dispatch()
    return answers


def _await_exit(tx: Tx, present: Presence, held: pb.HeldAttempt) -> bool:
    """Block the lane of an attempt that was given up, but that its runtime still holds, until it has exited.

    Returns whether the store knows the attempt at all.
    """
    found = attempt_on(tx, present.workspace_id, present.id, held.attempt)
    if found and not found[1].HasField("exit_time") and not tx[CLAIMS].get(claim_id(held.attempt)):
        claim = Claim(id=claim_id(held.attempt), workspace_id=present.workspace_id, attempt=held.attempt)
        claim.runtime_id, claim.agent, claim.lane = present.id, rules.runner(*found), rules.lane(found[0])
        tx[CLAIMS].add(claim)
    return found is not None


def _settle_not_held(tx: Tx, present: Presence, claim: Claim) -> list[pb.AttachResponse]:
    """Deal with a claim whose attempt the runtime did not list."""
    task = tx[TASKS].get(claim.attempt.task_id)
    agent = agents.CATALOG.named(tx, claim.workspace_id, claim.agent)
    if task and agent and claim.live and not claim.started:
        # The assignment was lost, or is still on its way. Time without a stream does not count against it.
        if not present.reconciled:
            claims.set_deadline(tx, claim, tx.now + times.micros(present.timings.dispatch_timeout))
        # Settings may have changed since. If the runtime would ignore one, the attempt is left to time out.
        needed = repositories.needed_capabilities(tx, task.workspace_id, task.repositories)
        if source_of(tx, task).attachments(tx, task):
            needed.add(capabilities.ATTACHMENTS)
        is_able = (needed | capabilities.for_agent(agent)).issubset(present.capabilities)
        return [assignments.message(tx, task, claim, agent)] if is_able else []
    age = tx.now - times.micros(claim.create_time)
    if not claim.started and claim.token_hashes and age < times.micros(present.timings.heartbeat_interval):
        return []  # Its assignment may have crossed this heartbeat, so the tool may yet start.
    claims.drop(tx, claim)
    if task and claim.live:
        why = f"Runtime {tx[RUNTIMES][present.id].name} no longer holds it."
        outcomes.fail(tx, task, task_pb2.FAILURE_REASON_RUNTIME_RECOVERY, why)
    return []
