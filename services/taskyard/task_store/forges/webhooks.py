"""A forge's webhook. A delivery changes nothing: it only has the connector look sooner."""

import base64
import secrets

from taskyard.core import limits, webhooks
from taskyard.core.errors import NotFound
from taskyard.internal.v1.forges_pb2 import ForgeWebhook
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
    webhook.signing_key = "" if request.remove else _new_key()
    tx[FORGE_WEBHOOKS].save(webhook)
    forge.has_webhook = not request.remove
    tx[FORGES].updated(forge)
    return pb.SetForgeWebhookResponse(forge=forge, signing_key=webhook.signing_key)


def _new_key() -> str:
    """A key in the form that GitLab asks of a signing token. The other forges take any text."""
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def _admit(tx: Tx, request: pb.NudgeForgeRequest) -> ForgeWebhook:
    webhook = tx[FORGE_WEBHOOKS].get(request.forge_id) if request.forge_id.isalnum() else None
    if not (webhook and webhook.signing_key):
        raise NotFound("No forge has that webhook.", "WEBHOOK_NOT_FOUND")
    checks.size("payload", len(request.payload), limits.FORGE_PAYLOAD_BYTES)
    webhooks.check(webhook.signing_key, request.payload, request.proof, tx.now)
    return webhook


@rpc_without_token(lambda tx, request: _admit(tx, request).workspace_id)
def nudge_forge(tx: Tx, _caller: Caller, request: pb.NudgeForgeRequest) -> pb.NudgeForgeResponse:
    """Tell the connector, by an event whose message is a repository's path, where to look."""
    tx[FORGES].updated(tx[FORGES][_admit(tx, request).id], request.path)
    return pb.NudgeForgeResponse()


def workspace_deleted(tx: Tx, fact: WorkspaceDeleted) -> None:
    """Close the webhooks of a deleted workspace at once."""
    tx[FORGE_WEBHOOKS].purge(FORGE_WEBHOOKS.c.workspace_id == fact.workspace.id)
