"""A runtime's hellos and heartbeats, and the reconciling of what it holds with what it owns."""

import re

from taskyard.core import limits, placement, times
from taskyard.core import tasks as rules
from taskyard.core.errors import Aborted, AlreadyExists, InvalidArgument
from taskyard.core.text import headline, shorten
from taskyard.internal.v1.records_pb2 import Claim, Link
from taskyard.internal.v1.store_pb2 import Uplink
from taskyard.task_store.api import checks, lookup
from taskyard.task_store.api.callers import authorise, digest, valid_credential
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import assignments
from taskyard.task_store.tasks import lifecycle, outcomes
from taskyard.v1 import runtime_pb2, task_pb2
from taskyard.v1 import runtime_stream_pb2 as pb

_HELLO_BYTES = 64 * limits.KIB
_LONGEST_FREEZE = limits.RUN_DAYS * times.DAY


def hello(tx: Tx, exchange_id: str, uplink: Uplink, max_checkpoint_bytes: int) -> pb.Welcome:
    """Begin a new epoch. A hello can be held up and arrive stale, so only heartbeats end attempts."""
    caller, said = authorise(tx, "Attach", uplink.token), uplink.hello
    checks.size("hello", said.ByteSize(), _HELLO_BYTES)
    checks.no_nul(said)
    if not re.fullmatch(r"[A-Za-z0-9_-]{8,64}", said.runtime_id) or said.slots < 0:
        raise InvalidArgument(
            "hello: runtime_id needs 8 to 64 letters, digits, - and _, and slots cannot be negative."
        )
    link = tx.links.get(said.runtime_id) or tx.links.add(
        Link(id=said.runtime_id, workspace_id=caller.workspace_id)
    )
    if link.workspace_id != caller.workspace_id:
        raise AlreadyExists(
            "This runtime's ID belongs to another workspace; use another data folder.", "RUNTIME_ID_TAKEN"
        )
    link.epoch += 1
    link.exchange_id, link.stream, link.reconciled = exchange_id, uplink.stream, False
    link.credential_id, link.capabilities[:] = digest(uplink.token), said.capabilities

    known = tx.runtimes.get(link.id)
    runtime = known or runtime_pb2.Runtime(id=link.id, workspace_id=link.workspace_id)
    checks.copy_fields(_described(said), runtime, ("name", "host", "version", "providers", "labels", "slots"))
    if known:
        tx.runtimes.updated(runtime, "It connected.")
    else:
        runtime.status = runtime_pb2.RUNTIME_STATUS_ONLINE
        tx.runtimes.add(runtime)
    _heard(tx, link)
    return pb.Welcome(
        epoch=link.epoch,
        heartbeat_interval=tx.timings.heartbeat_interval,
        offline_after=tx.timings.offline_after,
        drain_timeout=tx.timings.drain_timeout,
        checkpoint_interval=tx.timings.checkpoint_interval,
        max_checkpoint_bytes=max_checkpoint_bytes,
        capabilities=[placement.FILES],
    )


def _described(said: pb.Hello) -> runtime_pb2.Runtime:
    return runtime_pb2.Runtime(
        name=headline(said.name) or said.runtime_id,
        host=said.host,
        version=said.version,
        providers=said.providers,
        labels=said.labels,
        slots=said.slots or limits.DEFAULT_RUNTIME_SLOTS,
    )


def current_link(tx: Tx, exchange_id: str, uplink: Uplink) -> Link:
    """The fence against a runtime's older streams."""
    link = tx.links.get(uplink.runtime_id)
    if not link or (link.epoch, link.exchange_id) != (uplink.epoch, exchange_id):
        raise Aborted("A newer stream of this runtime has replaced this one.", "STREAM_REPLACED")
    return link


def _heard(tx: Tx, link: Link) -> None:
    runtime = tx.runtimes[link.id]
    if runtime.status != runtime_pb2.RUNTIME_STATUS_ONLINE:
        away = tx.now - times.micros(link.heartbeat_time)
        for claim in tx.claims.by(runtime_id=link.id):  # those that waited for it; their clocks stood still
            if claim.live:
                lifecycle.set_deadline(tx, claim, tx.now + times.micros(claim.time_left))
                tx.claims.save(claim)
        runtime.status = runtime_pb2.RUNTIME_STATUS_ONLINE
        tx.runtimes.moved(runtime, f"It is back after {times.spoken_span(away)}.")
    link.online = True
    link.heartbeat_time.CopyFrom(times.timestamp(tx.now))
    tx.links.save(link)


def heartbeat(tx: Tx, link: Link, beat: pb.Heartbeat) -> list[pb.AttachResponse]:
    valid_credential(tx, link.credential_id)
    _heard(tx, link)
    runtime, fault = tx.runtimes[link.id], shorten(beat.fault, limits.FAILURE_MESSAGE_BYTES)
    if (runtime.draining, runtime.fault) != (beat.draining, fault):
        runtime.draining, runtime.fault = beat.draining, fault
        tx.runtimes.updated(runtime, fault)
        tx.wake_dispatch()

    ack = pb.HeartbeatAck(sequence=beat.sequence)
    claims = {claim.id: claim for claim in tx.claims.by(runtime_id=link.id)}
    strangers = False
    for held in beat.held:
        claim = claims.pop(lifecycle.claim_id(held.attempt), None)
        if claim and claim.live:
            ack.owned.append(held.attempt)
            _excuse_freeze(tx, claim, min(times.micros(held.frozen), _LONGEST_FREEZE))
        elif not claim:
            strangers |= not _await_exit(tx, link, held)
    resent = [message for claim in claims.values() if (message := _not_held(tx, link, claim))]
    # After a restore from a backup it may hold attempts whose numbers are yet to be given out again.
    if link.reconciled == strangers:
        link.reconciled = not strangers
        tx.links.save(link)
        tx.wake_dispatch()
    return [pb.AttachResponse(heartbeat_ack=ack), *resent]


def _excuse_freeze(tx: Tx, claim: Claim, frozen: int) -> None:
    if (more := frozen - times.micros(claim.frozen)) > 0:
        claim.frozen.CopyFrom(times.duration(frozen))
        lifecycle.set_deadline(tx, claim, times.micros(claim.deadline_time) + more)
        tx.claims.save(claim)


def _await_exit(tx: Tx, link: Link, held: pb.HeldAttempt) -> bool:
    """A runtime is back with an attempt that was given up. Until its last report, no successor may start.

    Returns whether the attempt is known at all.
    """
    found = lifecycle.attempt_on(tx, link.workspace_id, link.id, held.attempt)
    claim_id = lifecycle.claim_id(held.attempt)
    if found and not found[1].HasField("exit_time") and not tx.claims.get(claim_id):
        task = found[0]
        claim = Claim(id=claim_id, workspace_id=link.workspace_id, attempt=held.attempt, runtime_id=link.id)
        claim.agent, claim.lane = task.agent, rules.lane(task)
        tx.claims.add(claim)
    return found is not None


def _not_held(tx: Tx, link: Link, claim: Claim) -> pb.AttachResponse | None:
    task = tx.tasks[claim.attempt.task_id]
    if claim.live and not claim.started:  # the assignment is lost, or still on its way
        agent = lookup.by_name(tx.agents, task.workspace_id, task.agent)
        assert agent, "deleting an agent cancels its tasks"
        if not link.reconciled:  # time without a stream is not the runtime's fault
            lifecycle.set_deadline(tx, claim, tx.now + times.micros(tx.timings.dispatch_timeout))
        return assignments.message(tx, task, claim, agent)
    age = tx.now - times.micros(claim.create_time)
    if not claim.started and claim.token_hashes and age < times.micros(tx.timings.heartbeat_interval):
        return None  # its assignment may have crossed this heartbeat, so the tool may yet start
    lifecycle.drop_claim(tx, claim)
    if claim.live:
        why = f"Runtime {tx.runtimes[link.id].name} no longer holds it."
        outcomes.fail(tx, task, task_pb2.FAILURE_REASON_RUNTIME_RECOVERY, why)
    return None


def closed(tx: Tx, link: Link) -> None:
    """A broken stream is no death. Only a runtime that drained and holds nothing is known to have left."""
    link.exchange_id, link.reconciled = "", False
    tx.links.save(link)
    tx.wake_dispatch()  # tasks that favoured it may go elsewhere
    if link.online and tx.runtimes[link.id].draining and not tx.claims.by(runtime_id=link.id):
        go_offline(tx, link, "It shut down.")


def go_offline(tx: Tx, link: Link, why: str) -> None:
    link.online = link.reconciled = False
    tx.links.save(link)
    runtime = tx.runtimes[link.id]
    runtime.status, runtime.draining = runtime_pb2.RUNTIME_STATUS_OFFLINE, False
    tx.runtimes.moved(runtime, why)
    tx.wake_dispatch()
    for claim in tx.claims.by(runtime_id=link.id):
        if claim.live and claim.waits_offline:
            left = times.micros(claim.deadline_time) - times.micros(link.heartbeat_time)
            claim.time_left.CopyFrom(times.duration(max(left, 0)))
            claim.ClearField("deadline_time")
            tx.claims.save(claim)
        else:
            give_up(tx, claim, f"Runtime {runtime.name} went offline. {why}")


def give_up(tx: Tx, claim: Claim, why: str) -> None:
    lifecycle.drop_claim(tx, claim)
    if claim.live:
        outcomes.fail(tx, tx.tasks[claim.attempt.task_id], task_pb2.FAILURE_REASON_RUNTIME_OFFLINE, why)
