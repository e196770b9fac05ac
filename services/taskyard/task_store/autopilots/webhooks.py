"""Webhooks: a secret address, an optional signature, and a limit on size and rate."""

from taskyard.core import limits, prompts, times, webhooks
from taskyard.core.errors import FailedPrecondition, NotFound, ResourceExhausted
from taskyard.internal.v1.records_pb2 import Webhook
from taskyard.task_store.access.callers import digest, new_secret
from taskyard.task_store.access.facts import WorkspaceDeleted
from taskyard.task_store.autopilots import api as autopilots
from taskyard.task_store.autopilots import firing
from taskyard.task_store.autopilots.tables import AUTOPILOTS, RUNS, WEBHOOKS
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc, rpc_without_token
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import autopilot_pb2 as pb

DELIVERIES_PER_MINUTE = 120


@rpc
def set_webhook(tx: Tx, caller: Caller, request: pb.SetWebhookRequest) -> pb.SetWebhookResponse:
    """Replace or remove an autopilot's webhook. The secret is in this answer alone."""
    checks.text("signing_key", request.signing_key, limits.KIB)
    autopilot = autopilots.CATALOG.find(tx, caller.workspace_id, request.autopilot)
    tx[WEBHOOKS].purge(WEBHOOKS.c.autopilot_id == autopilot.id)
    autopilot.has_webhook = not request.remove
    tx[AUTOPILOTS].updated(autopilot)
    if request.remove:
        return pb.SetWebhookResponse()
    secret = new_secret("hook")
    webhook = Webhook(id=digest(secret), workspace_id=caller.workspace_id, autopilot_id=autopilot.id)
    webhook.signing_key = request.signing_key
    tx[WEBHOOKS].add(webhook)
    return pb.SetWebhookResponse(secret=secret)


def _delivery_id(request: pb.FireWebhookRequest) -> str:
    """A signed ID comes first, since whoever repeats a delivery cannot change it."""
    return request.proof.message_id if request.proof.standard_signatures else request.delivery_id


def _admit(tx: Tx, request: pb.FireWebhookRequest) -> Webhook:
    if not (webhook := tx[WEBHOOKS].get(digest(request.secret))):
        raise NotFound("No autopilot has that webhook.", "WEBHOOK_NOT_FOUND")
    checks.size("payload", len(request.payload), limits.WEBHOOK_PAYLOAD_BYTES)
    checks.text("delivery_id", _delivery_id(request), 256)
    if webhook.signing_key:
        proof = request.proof if request.HasField("proof") else pb.WebhookProof(signature=request.signature)
        webhooks.check(webhook.signing_key, request.payload, proof, tx.now)
    return webhook


def workspace_deleted(tx: Tx, fact: WorkspaceDeleted) -> None:
    """Close the webhooks of a deleted workspace at once."""
    tx[WEBHOOKS].purge(WEBHOOKS.c.workspace_id == fact.workspace.id)


@rpc_without_token(lambda tx, request: _admit(tx, request).workspace_id)
def fire_webhook(tx: Tx, _caller: Caller, request: pb.FireWebhookRequest) -> pb.FireWebhookResponse:
    """Fire for a delivery, or give the earlier firing if that delivery has come before."""
    webhook = _admit(tx, request)
    autopilot, c = tx[AUTOPILOTS][webhook.autopilot_id], RUNS.c
    if why := webhooks.why_ignored(request.event, autopilot.events):
        return pb.FireWebhookResponse(ignored=why)
    delivery_id = _delivery_id(request)
    run = tx[RUNS].first(delivery_id=delivery_id, autopilot_id=autopilot.id) if delivery_id else None
    if not run:
        if autopilot.paused:
            raise FailedPrecondition("The autopilot is paused.", "PAUSED")
        if (
            tx[RUNS].count(c.autopilot_id == autopilot.id, c.created > tx.now - times.MINUTE)
            >= DELIVERIES_PER_MINUTE
        ):
            raise ResourceExhausted(
                f"A webhook takes {DELIVERIES_PER_MINUTE} deliveries a minute.", "RATE_LIMITED"
            )
        run = pb.AutopilotRun(trigger=pb.AUTOPILOT_TRIGGER_WEBHOOK, delivery_id=delivery_id)
        firing.fire(tx, autopilot, run, prompts.webhook_prompt(autopilot.prompt, request.payload))
    response = pb.FireWebhookResponse(run=run)
    response.run.ClearField("message")  # It may hold the agent's answer, which the sender may not read.
    return response
