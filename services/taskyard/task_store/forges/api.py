"""The calls on forges."""

from taskyard.core import limits, times
from taskyard.core.errors import FailedPrecondition
from taskyard.core.forges.addresses import subscription_of
from taskyard.task_store.access.forges import CATALOG, repositories_of
from taskyard.task_store.access.tables import FORGES
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events import subscriptions
from taskyard.task_store.events.tables import SUBSCRIPTIONS
from taskyard.task_store.forges.health import shown
from taskyard.task_store.forges.tables import FORGE_WEBHOOKS, LINKS
from taskyard.v1 import forge_pb2 as pb


@rpc
def create_forge(tx: Tx, caller: Caller, request: pb.CreateForgeRequest) -> pb.CreateForgeResponse:
    """Register a forge."""
    return pb.CreateForgeResponse(forge=CATALOG.create(tx, caller.workspace_id, request.forge))


@rpc
def get_forge(tx: Tx, caller: Caller, request: pb.GetForgeRequest) -> pb.GetForgeResponse:
    """Give one forge."""
    return pb.GetForgeResponse(forge=shown(tx, CATALOG.find(tx, caller.workspace_id, request.forge)))


@rpc
def list_forges(tx: Tx, caller: Caller, request: pb.ListForgesRequest) -> pb.ListForgesResponse:
    """Give a page of forges, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListForgesResponse(forges=[shown(tx, each) for each in found], next_page_token=token)


@rpc
def update_forge(tx: Tx, caller: Caller, request: pb.UpdateForgeRequest) -> pb.UpdateForgeResponse:
    """Change a forge's settings."""
    forge = CATALOG.update(tx, caller.workspace_id, request.forge, request.update_mask)
    return pb.UpdateForgeResponse(forge=forge)


@rpc
def delete_forge(tx: Tx, caller: Caller, request: pb.DeleteForgeRequest) -> pb.DeleteForgeResponse:
    """Forget a forge that no repository names."""
    forge = CATALOG.find(tx, caller.workspace_id, request.forge)
    if users := [repository.name for repository in repositories_of(tx, forge)]:
        raise FailedPrecondition(
            f"The forge {forge.name} is named by {', '.join(users[:20])}; clear their `forge` first.",
            "IN_USE",
        )
    for link in tx[LINKS].by(limit=None, workspace_id=forge.workspace_id, forge=folded(forge.name)):
        tx[LINKS].delete(link)
    tx[FORGE_WEBHOOKS].purge(FORGE_WEBHOOKS.c.id == forge.id)
    if subscription := subscriptions.CATALOG.named(tx, forge.workspace_id, subscription_of(forge)):
        tx[SUBSCRIPTIONS].delete(subscription)
    tx[FORGES].delete(forge)
    return pb.DeleteForgeResponse()


@rpc
def report_forge(tx: Tx, caller: Caller, request: pb.ReportForgeRequest) -> pb.ReportForgeResponse:
    """Keep what the connector says of a forge."""
    checks.size("health", request.health.ByteSize(), limits.RECORD_BYTES // 2)
    forge = CATALOG.find(tx, caller.workspace_id, request.forge)
    forge.health.CopyFrom(request.health)
    forge.health.report_time.CopyFrom(times.timestamp(tx.now))
    tx[FORGES].save(forge)
    return pb.ReportForgeResponse()
