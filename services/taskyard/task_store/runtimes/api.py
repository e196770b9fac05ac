"""The calls on runtimes."""

from collections.abc import Iterable

from sqlalchemy import exists, func, or_, select

from taskyard.core import times
from taskyard.core.errors import FailedPrecondition
from taskyard.task_store.api import checks, lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import presence
from taskyard.v1 import runtime_pb2 as pb

_SHORTEST_PREFIX = 4
_END_OF_TIME = 2**56  # in microseconds


def _find(tx: Tx, caller: Caller, typed: str) -> pb.Runtime:
    c, key = tx.runtimes.c, typed.strip()
    if found := lookup.by_id(tx.runtimes, caller.workspace_id, key):
        return found
    same_id = c.id.startswith(key, autoescape=True) if len(key) >= _SHORTEST_PREFIX else c.id == key
    matches = tx.runtimes.where(c.workspace_id == caller.workspace_id, or_(c.name == folded(key), same_id))
    online = [runtime for runtime in matches if runtime.status == pb.RUNTIME_STATUS_ONLINE]
    if found := lookup.only(online or matches, typed):
        return found
    raise lookup.not_found("runtime", typed)


def _shown(tx: Tx, runtimes: Iterable[pb.Runtime]) -> list[pb.Runtime]:
    """Copies, with the fields that are worked out on reading."""
    shown = [pb.Runtime.FromString(runtime.SerializeToString()) for runtime in runtimes]
    tx.links.load(runtime.id for runtime in shown)
    claims = tx.claims.by(workspace_id=shown[0].workspace_id) if shown else []
    for runtime in shown:
        runtime.heartbeat_time.CopyFrom(tx.links[runtime.id].heartbeat_time)
        runtime.used_slots = sum(claim.runtime_id == runtime.id for claim in claims)
        holds = [
            runtime.fault,
            "It is paused." if runtime.paused else "",
            "It is shutting down." if runtime.draining else "",
            *(
                f"{hold.provider} is out of quota until {times.spoken_moment(times.micros(hold.until_time))}."
                for hold in runtime.quota_holds
                if hold.HasField("until_time")
            ),
        ]
        runtime.hold_message = " ".join(filter(None, holds))
    return shown


@rpc
def get_runtime(tx: Tx, caller: Caller, request: pb.GetRuntimeRequest) -> pb.GetRuntimeResponse:
    return pb.GetRuntimeResponse(runtime=_shown(tx, [_find(tx, caller, request.runtime)])[0])


@rpc
def list_runtimes(tx: Tx, caller: Caller, request: pb.ListRuntimesRequest) -> pb.ListRuntimesResponse:
    c, links = tx.runtimes.c, tx.links.c
    # Pods come and go, and those that left would soon fill the first page.
    left_at = select(links.left_at).where(links.id == c.id).scalar_subquery()
    order = func.coalesce(_END_OF_TIME - left_at, c.created)
    found, token = page(tx.runtimes, request, [c.workspace_id == caller.workspace_id], order_by=order)
    return pb.ListRuntimesResponse(runtimes=_shown(tx, found), next_page_token=token)


@rpc
def update_runtime(tx: Tx, caller: Caller, request: pb.UpdateRuntimeRequest) -> pb.UpdateRuntimeResponse:
    runtime = _find(tx, caller, request.runtime.id or request.runtime.name)
    paths = checks.masked_paths(request.runtime, request.update_mask, ("paused", "quota_holds"))
    if "paused" in paths:
        runtime.paused = request.runtime.paused
    if "quota_holds" in request.update_mask.paths:
        runtime.ClearField("quota_holds")
    tx.runtimes.updated(runtime)
    tx.wake_dispatch()
    return pb.UpdateRuntimeResponse(runtime=_shown(tx, [runtime])[0])


@rpc
def delete_runtime(tx: Tx, caller: Caller, request: pb.DeleteRuntimeRequest) -> pb.DeleteRuntimeResponse:
    runtime = _find(tx, caller, request.runtime)
    if runtime.status == pb.RUNTIME_STATUS_ONLINE:
        raise FailedPrecondition(f"The runtime {runtime.name} is online; stop it first.")
    _forget(tx, runtime)
    return pb.DeleteRuntimeResponse()


def _forget(tx: Tx, runtime: pb.Runtime) -> None:
    for claim in tx.claims.by(runtime_id=runtime.id):
        presence.give_up(tx, claim, f"Runtime {runtime.name} was removed.")
    tx.links.delete(tx.links[runtime.id])
    tx.runtimes.delete(runtime)
    tx.wake_dispatch()


def trim(tx: Tx, before: int, limit: int) -> int:
    """Forget runtimes that left long ago, as pods do, unless an attempt or unsaved files wait for them."""
    c = tx.links.c
    waited_for = or_(
        exists().where(tx.claims.c.runtime_id == c.id), exists().where(tx.lines.c.tied_to == c.id)
    )
    links = tx.links.where(c.left_at < before, ~waited_for, limit=limit)
    for link in links:
        _forget(tx, tx.runtimes[link.id])
    return len(links)
