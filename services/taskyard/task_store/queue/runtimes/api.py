"""The calls on runtimes."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import exists, func, or_, select

from taskyard.core import times
from taskyard.core.errors import FailedPrecondition, PermissionDenied
from taskyard.core.holds import CAUSES, causes
from taskyard.internal.v1.records_pb2 import Presence
from taskyard.task_store.access import tokens
from taskyard.task_store.access.agents import ExtraProviders
from taskyard.task_store.access.tables import CREDENTIALS
from taskyard.task_store.calls import checks, etags, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.duties import Duty
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import CauseGone
from taskyard.task_store.queue.runtimes import holds, joining, leases, presence
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, RUNTIMES
from taskyard.v1 import runtime_pb2 as pb

_SHORTEST_PREFIX = 4
_END_OF_TIME = 2**56  # This moment, in microseconds, is later than any that is stored.

etags.cover(pb.Runtime, ["paused", "owner"])


def _find(tx: Tx, caller: Caller, typed: str) -> pb.Runtime:
    c, key = RUNTIMES.c, typed.strip()
    if found := lookup.by_id(tx[RUNTIMES], caller.workspace_id, key):
        return found
    same_id = c.id.startswith(key, autoescape=True) if len(key) >= _SHORTEST_PREFIX else c.id == key
    matches = tx[RUNTIMES].where(c.workspace_id == caller.workspace_id, or_(c.name == folded(key), same_id))
    online = [runtime for runtime in matches if runtime.status == pb.RUNTIME_STATUS_ONLINE]
    if found := lookup.only(online or matches, typed):
        return found
    raise lookup.not_found("runtime", typed)


def shown(tx: Tx, runtimes: Iterable[pb.Runtime]) -> list[pb.Runtime]:
    """Copies, with the fields that are worked out on reading."""
    copies = [pb.Runtime.FromString(runtime.SerializeToString()) for runtime in runtimes]
    heard = {each.id: times.micros(each.heartbeat_time) for each in tx[PRESENCES].load(r.id for r in copies)}
    heard |= {runtime_id: lease.heard for runtime_id, lease in leases.of(tx, heard).items()}
    free_disk = leases.free_disk(tx, heard)
    held = tx[CLAIMS].of_workspace(copies[0].workspace_id) if copies else []
    for runtime in copies:
        runtime.heartbeat_time.CopyFrom(times.timestamp(heard.get(runtime.id, 0)))
        runtime.used_slots = sum(claim.runtime_id == runtime.id for claim in held)
        runtime.hold_message = _hold_message(runtime)
        if runtime.id in free_disk:
            runtime.free_disk_bytes = free_disk[runtime.id]
    return copies


def _hold_message(runtime: pb.Runtime) -> str:
    sentences = [
        runtime.fault,
        "It is paused." if runtime.paused else "",
        "It is shutting down." if runtime.draining else "",
        *(
            f"{hold.provider} is out of quota until {times.spoken_moment(times.micros(hold.until_time))}."
            for hold in runtime.quota_holds
            if hold.HasField("until_time")
        ),
        *(
            f"{hold.provider} {CAUSES[hold.cause]}, for {hold.agent}: {hold.message}"
            for hold in runtime.holds
        ),
    ]
    return " ".join(filter(None, sentences))


@rpc
def get_runtime(tx: Tx, caller: Caller, request: pb.GetRuntimeRequest) -> pb.GetRuntimeResponse:
    """Give one runtime."""
    return pb.GetRuntimeResponse(runtime=shown(tx, [_find(tx, caller, request.runtime)])[0])


@rpc
def list_runtimes(tx: Tx, caller: Caller, request: pb.ListRuntimesRequest) -> pb.ListRuntimesResponse:
    """Give a page of runtimes: those that are online first, then those that left most recently."""
    c, presences = RUNTIMES.c, PRESENCES.c
    # Pods come and go, and those that left would soon fill the first page.
    left_at = select(presences.left_at).where(presences.id == c.id).scalar_subquery()
    order = func.coalesce(_END_OF_TIME - left_at, c.created)
    found, token = page(tx[RUNTIMES], request, [c.workspace_id == caller.workspace_id], order_by=order)
    return pb.ListRuntimesResponse(runtimes=shown(tx, found), next_page_token=token)


@rpc
def update_runtime(tx: Tx, caller: Caller, request: pb.UpdateRuntimeRequest) -> pb.UpdateRuntimeResponse:
    """Pause or resume a runtime, change its owner, or lift its holds."""
    runtime = _find(tx, caller, request.runtime.id or request.runtime.name)
    paths = checks.masked_paths(
        request.runtime, request.update_mask, ("paused", "owner", "quota_holds", "holds")
    )
    if "owner" in paths:
        _set_owner(tx, caller, runtime, request.runtime.owner)
    with holds.changing(tx, runtime):
        if "paused" in paths:
            runtime.paused = request.runtime.paused
        if "quota_holds" in request.update_mask.paths:
            runtime.ClearField("quota_holds")
        if "holds" in request.update_mask.paths:
            runtime.ClearField("holds")
    return pb.UpdateRuntimeResponse(runtime=shown(tx, [runtime])[0])


def _set_owner(tx: Tx, caller: Caller, runtime: pb.Runtime, typed: str) -> None:
    if runtime.owner:  # Otherwise a member could have anything run on a colleague's own machine.
        tokens.check_may_manage(caller, runtime.owner)
    runtime.owner, present = joining.owner_named(tx, caller, typed), tx[PRESENCES][runtime.id]
    present.kept = bool(runtime.owner or present.own_credential_id)
    tx[PRESENCES].save(present)


@rpc
def drain_runtime(tx: Tx, caller: Caller, request: pb.DrainRuntimeRequest) -> pb.DrainRuntimeResponse:
    """Pause a runtime, and move its runs elsewhere with their work."""
    runtime = _find(tx, caller, request.runtime)
    with holds.changing(tx, runtime):
        runtime.paused = True
    presence.stop_runs(tx, tx[CLAIMS].by(runtime_id=runtime.id), f"runtime {runtime.name} was drained")
    return pb.DrainRuntimeResponse(runtime=shown(tx, [runtime])[0])


@rpc
def report_runtime_death(
    tx: Tx, caller: Caller, request: pb.ReportRuntimeDeathRequest
) -> pb.ReportRuntimeDeathResponse:
    """Take a runtime offline at once, unless another process of it has said hello since."""
    present = tx[PRESENCES][_find(tx, caller, request.runtime_id).id]
    if not joining.may_speak_for(tx, caller, present.id):
        raise PermissionDenied("This token is not this runtime's own.", "NOT_ALLOWED")
    # Locking the lease keeps a heartbeat that is still on its way from renewing it.
    is_online = leases.of(tx, [present.id], lock=True)
    if is_online and request.instance_id and request.instance_id == present.instance_id:
        presence.died(tx, present)
    return pb.ReportRuntimeDeathResponse()


@rpc
def delete_runtime(tx: Tx, caller: Caller, request: pb.DeleteRuntimeRequest) -> pb.DeleteRuntimeResponse:
    """Forget an offline runtime, giving up the attempts that wait for it."""
    runtime = _find(tx, caller, request.runtime)
    if runtime.status == pb.RUNTIME_STATUS_ONLINE:
        raise FailedPrecondition(f"The runtime {runtime.name} is online; stop it first.")
    if runtime.owner:
        tokens.check_may_manage(caller, runtime.owner)
    present = tx[PRESENCES].get(runtime.id)
    if present and (credential := tx[CREDENTIALS].get(present.own_credential_id)):
        tokens.revoke(tx, credential)
    _forget(tx, runtime)
    return pb.DeleteRuntimeResponse()


def _forget(tx: Tx, runtime: pb.Runtime) -> None:
    for claim in tx[CLAIMS].by(runtime_id=runtime.id):
        presence.give_up(tx, claim, f"Runtime {runtime.name} was removed.")
    for cause_id in causes(runtime):
        tx.announce(CauseGone(cause_id))
    tx[PRESENCES].purge(PRESENCES.c.id == runtime.id)
    tx[RUNTIMES].delete(runtime)
    tx.wake_dispatch()


def sweep(kept: timedelta) -> Duty[Presence]:
    """The duty to forget runtimes that left long ago, as pods do, unless work waits for them."""
    c = PRESENCES.c
    waited_for = or_(exists().where(CLAIMS.c.runtime_id == c.id), exists().where(LINES.c.tied_to == c.id))
    return Duty(
        PRESENCES,
        lambda tx: (c.left_at < tx.now - times.from_timedelta(kept)) & c.kept.is_(None) & ~waited_for,
        lambda tx, present: _forget(tx, tx[RUNTIMES][present.id]),
    )


class RuntimeProviders(ExtraProviders):
    """The providers that a workspace's runtimes bring, which may be of the team's own making."""

    def names(self, tx: Tx, workspace_id: str) -> set[str]:
        runtimes = tx[RUNTIMES].by(workspace_id=workspace_id)
        return {info.name for runtime in runtimes for info in runtime.providers}
