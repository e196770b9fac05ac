"""A runtime's coming and going: its hello, its return, the end of its stream, and going offline."""

from collections.abc import Iterable, Mapping

from taskyard.core import capabilities, limits, names, times
from taskyard.core.errors import Aborted, AlreadyExists, InvalidArgument, PermissionDenied
from taskyard.core.text import headline
from taskyard.internal.v1 import store_pb2
from taskyard.internal.v1.records_pb2 import Claim, Presence
from taskyard.task_store.access.callers import authorise, digest
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.calls import checks
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import claims
from taskyard.task_store.queue.runtimes import joining, leases
from taskyard.task_store.queue.tables import CLAIMS, PRESENCES, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import outcomes, pausing
from taskyard.v1 import runtime_pb2, task_pb2
from taskyard.v1 import runtime_stream_pb2 as pb

_HELLO_BYTES = 64 * limits.KIB
_DESCRIBED = (
    *("name", "host", "machine_id", "version", "providers", "labels", "slots"),
    *("capabilities", "capability_remedies"),
)


def hello(tx: Tx, exchange_id: str, uplink: store_pb2.Uplink, timings: store_pb2.Timings) -> pb.Welcome:
    """Begin a runtime's new epoch. A hello can be held up and arrive stale, so it ends no attempt."""
    caller, said = authorise(tx, "Attach", uplink.token), uplink.hello
    checks.size("hello", said.ByteSize(), _HELLO_BYTES)
    checks.no_nul(said)
    if not names.is_runtime_id(said.runtime_id) or said.slots < 0:
        raise InvalidArgument(f"hello: for runtime_id, {names.RUNTIME_ID_RULE}; slots cannot be negative.")
    if not joining.may_speak_for(tx, caller, said.runtime_id):
        raise PermissionDenied(
            "This token is not this runtime's own; use the data folder that joined with it, or join again.",
            "NOT_ALLOWED",
        )
    present = tx[PRESENCES].get(said.runtime_id)
    if not (present or joining.is_taken_elsewhere(tx, said.runtime_id)):
        present = tx[PRESENCES].add(Presence(id=said.runtime_id, workspace_id=caller.workspace_id))
    if not present or present.workspace_id != caller.workspace_id:
        raise AlreadyExists(
            "This runtime's ID belongs to another workspace; use another data folder.", "RUNTIME_ID_TAKEN"
        )
    present.epoch += 1
    present.exchange_id, present.stream, present.reconciled = exchange_id, uplink.stream, False
    present.credential_id, present.capabilities[:] = digest(uplink.token), said.capabilities
    present.instance_id = said.instance_id
    present.timings.CopyFrom(timings)
    tx[PRESENCES].save(present)
    _describe(tx, present, said)
    heard(tx, present, {})
    return pb.Welcome(
        epoch=present.epoch,
        heartbeat_interval=timings.heartbeat_interval,
        offline_after=timings.offline_after,
        drain_timeout=timings.drain_timeout,
        checkpoint_interval=timings.checkpoint_interval,
        capabilities=[capabilities.FILES],
    )


def _describe(tx: Tx, present: Presence, said: pb.Hello) -> None:
    """Store what a runtime says of itself."""
    described = runtime_pb2.Runtime(
        name=headline(said.name) or said.runtime_id,
        host=said.host,
        version=said.version,
        providers=said.providers,
        labels=said.labels,
        machine_id=said.machine_id,
        capabilities=said.capabilities,
        capability_remedies=said.capability_remedies,
        slots=said.slots or limits.DEFAULT_RUNTIME_SLOTS,
    )
    if known := tx[RUNTIMES].get(present.id):
        if not present.online or known.providers != described.providers:
            for hold in known.holds:  # A restart or a newly installed tool may well have put it right.
                hold.ClearField("until_time")
        checks.copy_fields(described, known, _DESCRIBED)
        tx[RUNTIMES].updated(known, "It connected.")
    else:
        described.id, described.workspace_id = present.id, present.workspace_id
        described.status = runtime_pb2.RUNTIME_STATUS_ONLINE
        tx[RUNTIMES].add(described)


def current(tx: Tx, exchange_id: str, uplink: store_pb2.Uplink) -> Presence | None:
    """The presence of the runtime that sent this, unless a newer stream has replaced the one it came by."""
    present = tx[PRESENCES].get(uplink.runtime_id)
    return (
        present if present and (present.epoch, present.exchange_id) == (uplink.epoch, exchange_id) else None
    )


def replaced() -> Aborted:
    """The error for a stream that is no longer its runtime's present one."""
    return Aborted("A newer stream of this runtime has replaced this one.", "STREAM_REPLACED")


def heard(tx: Tx, present: Presence, free_disk: Mapping[str, int]) -> None:
    """Renew a runtime's lease, and bring it back online if it was offline."""
    runtime = tx[RUNTIMES][present.id]
    if runtime.status != runtime_pb2.RUNTIME_STATUS_ONLINE:
        away = tx.now - times.micros(present.heartbeat_time)
        # The attempts that waited for it get the time that they had left when it fell silent.
        for claim in tx[CLAIMS].by(runtime_id=present.id):
            if claim.live:
                claims.set_deadline(tx, claim, tx.now + times.micros(claim.time_left))
                _tell_watchers(tx, claim, "Its runtime is back.")
        runtime.status = runtime_pb2.RUNTIME_STATUS_ONLINE
        tx[RUNTIMES].moved(runtime, f"It is back after {times.spoken_span(away)}.")
    if not present.online:
        present.online = True
        tx[PRESENCES].save(present)
        if tx[WORKSPACES][present.workspace_id].runs_stopped:
            stop_runs(tx, tx[CLAIMS].by(runtime_id=present.id))
        for task in tx[TASKS].load(c.attempt.task_id for c in tx[CLAIMS].by(runtime_id=present.id) if c.live):
            if task.HasField("pause"):
                pausing.stop_run(tx, task, f"It was paused by {task.pause.author.name}.")
    leases.renew(tx, [present], free_disk)


def stop_runs(tx: Tx, held: Iterable[Claim], when: str = "the workspace was paused") -> None:
    """Suspend live attempts. One on an offline runtime is left until that returns."""
    for claim in held:
        task = tx[TASKS].get(claim.attempt.task_id)
        if task and claim.live and tx[PRESENCES][claim.runtime_id].online:
            outcomes.suspend(tx, task, f"It was stopped when {when}.")


def closed(tx: Tx, present: Presence) -> None:
    """Note the end of a stream. Only a runtime that drained and holds nothing is known to have left."""
    present.exchange_id, present.reconciled = "", False
    tx[PRESENCES].save(present)
    tx.wake_dispatch()  # The tasks that favoured this runtime may now go elsewhere.
    if present.online and tx[RUNTIMES][present.id].draining and not tx[CLAIMS].by(runtime_id=present.id):
        go_offline(tx, present, tx.now, "It shut down.", {})


def died(tx: Tx, present: Presence) -> None:
    """Take offline a runtime whose process and programs are known to be gone, and fence its stream."""
    present.epoch += 1
    present.exchange_id = ""
    waiting = {
        claim.id: store_pb2.SEQUEL_WAIT
        for claim in tx[CLAIMS].by(runtime_id=present.id)
        if claim.waits_offline
    }
    go_offline(tx, present, tx.now, "Its process died, and its tools were stopped.", waiting)


def go_offline(
    tx: Tx, present: Presence, last_heard: int, why: str, sequels: Mapping[str, store_pb2.Sequel.ValueType]
) -> None:
    """End a runtime's lease.

    `sequels` says, by the ID of a live claim, what becomes of its task. Else the rule for retries does.
    """
    present.online = present.reconciled = False
    present.heartbeat_time.CopyFrom(times.timestamp(last_heard))
    tx[PRESENCES].save(present)
    leases.end(tx, present.id)
    name = present.id
    if runtime := tx[RUNTIMES].get(present.id):
        name, runtime.status, runtime.draining = runtime.name, runtime_pb2.RUNTIME_STATUS_OFFLINE, False
        tx[RUNTIMES].moved(runtime, why)
    tx.wake_dispatch()
    for claim in tx[CLAIMS].by(runtime_id=present.id):
        sequel = sequels.get(claim.id)
        if claim.live and sequel == store_pb2.SEQUEL_WAIT:
            claim.time_left.CopyFrom(times.duration(max(times.micros(claim.deadline_time) - last_heard, 0)))
            claim.ClearField("deadline_time")
            tx[CLAIMS].save(claim)
            _tell_watchers(tx, claim, "Its runtime is offline.")
        else:
            requeue = sequel == store_pb2.SEQUEL_REQUEUE if sequel else None
            give_up(tx, claim, f"Runtime {name} went offline. {why}", requeue)


def _tell_watchers(tx: Tx, claim: Claim, news: str) -> None:
    """Add an event for a task whose standing has changed though its record has not."""
    if task := tx[TASKS].get(claim.attempt.task_id):
        tx[TASKS].updated(task, news)


def give_up(tx: Tx, claim: Claim, why: str, requeue: bool | None = None) -> None:
    """Drop the claim of a runtime that has no lease, and fail its attempt if that was live."""
    with blaming(CLAIMS, claim.id):
        claims.drop(tx, claim)
        if claim.live and (task := tx[TASKS].get(claim.attempt.task_id)):
            outcomes.fail(tx, task, task_pb2.FAILURE_REASON_RUNTIME_OFFLINE, why, requeue=requeue)
