"""A forge's webhook. A delivery changes nothing: it only has the connector look sooner."""

import hmac

from taskyard.core import limits
from taskyard.core.errors import NotFound, Unauthenticated
from taskyard.internal.v1.forges_pb2 import ForgeWebhook
from taskyard.task_store.access.callers import new_secret
from taskyard.task_store.access.facts import WorkspaceDeleted
from taskyard.task_store.access.forges import CATALOG
from taskyard.task_store.access.tables import FORGES
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc, rpc_without_token
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.forges.tables import FORGE_WEBHOOKS
from taskyard.v1 import forge_pb2 as pb


@rpc
def set_forge_webhook(
    tx: Tx, caller: Caller, request: pb.SetForgeWebhookRequest
) -> pb.SetForgeWebhookResponse:
    """Give a forge a new signing key, or take its webhook away."""
    forge = CATALOG.find(tx, caller.workspace_id, request.forge)
    webhook = tx[FORGE_WEBHOOKS].get(forge.id)
    webhook = webhook or tx[FORGE_WEBHOOKS].add(ForgeWebhook(id=forge.id, workspace_id=forge.workspace_id))
    webhook.signing_key = "" if request.remove else new_secret("sign")
    tx[FORGE_WEBHOOKS].save(webhook)
    forge.has_webhook = not request.remove
    tx[FORGES].updated(forge)
    return pb.SetForgeWebhookResponse(forge=forge, signing_key=webhook.signing_key)


def _admit(tx: Tx, request: pb.NudgeForgeRequest) -> ForgeWebhook:
    webhook = tx[FORGE_WEBHOOKS].get(request.forge_id) if request.forge_id.isalnum() else None
    if not (webhook and webhook.signing_key):
        raise NotFound("No forge has that webhook.", "WEBHOOK_NOT_FOUND")
    checks.size("payload", len(request.payload), limits.FORGE_PAYLOAD_BYTES)
    key = webhook.signing_key.encode()
    if request.signing_key:
        is_right = hmac.compare_digest(request.signing_key.encode(), key)
    else:
        signature = request.signature.lower().removeprefix("sha256=").encode()
        is_right = hmac.compare_digest(signature, hmac.digest(key, request.payload, "sha256").hex().encode())
    if not is_right:
        raise Unauthenticated("The signature is missing, or does not match the payload.", "BAD_SIGNATURE")
    return webhook


@rpc_without_token(lambda tx, request: _admit(tx, request).workspace_id)
def nudge_forge(tx: Tx, _caller: Caller, request: pb.NudgeForgeRequest) -> pb.NudgeForgeResponse:
    """Tell the connector, by an event whose message is a repository's path, where to look."""
    tx[FORGES].updated(tx[FORGES][_admit(tx, request).id], request.path)
    return pb.NudgeForgeResponse()


def workspace_deleted(tx: Tx, fact: WorkspaceDeleted) -> None:
    """Close the webhooks of a deleted workspace at once."""
    tx[FORGE_WEBHOOKS].purge(FORGE_WEBHOOKS.c.workspace_id == fact.workspace.id)
