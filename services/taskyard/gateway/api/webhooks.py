"""Autopilots' webhooks. The store checks the secret, the signature, the event and each autopilot's rate."""

import asyncio
import json
from contextlib import suppress
from urllib.parse import unquote_plus

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits, webhooks
from taskyard.core.errors import Unauthenticated
from taskyard.gateway.api.floods import address_of
from taskyard.gateway.api.wire import json_response, read_body
from taskyard.gateway.credentials import Credentials
from taskyard.v1.autopilot_pb2 import FireWebhookRequest, FireWebhookResponse, WebhookProof

SIGNATURE_HEADERS = ("x-taskyard-signature", "x-hub-signature-256", "x-gitea-signature")
DELIVERY_HEADERS = ("x-taskyard-delivery", "x-github-delivery", "x-delivery-id", "idempotency-key")
EVENT_HEADERS = ("x-taskyard-event", "x-github-event", "x-gitea-event", "x-gitlab-event")


async def deliver(request: Request) -> Response:
    """Take a plain HTTP delivery, and answer with the firing, or with why there is none."""
    secret = request.path_params["secret"]
    if _may_be_large(request):
        await _require_webhook(request, secret)
    payload = await read_body(request, limits.WEBHOOK_PAYLOAD_BYTES)
    event = webhooks.event_name(_first_header(request, EVENT_HEADERS))
    if event and "." not in event and (action := await asyncio.to_thread(_action_in, payload)):
        event = f"{event}.{action}"
    proof = proof_of(request)
    delivery = FireWebhookRequest(
        secret=secret,
        payload=payload,
        delivery_id=_first_header(request, DELIVERY_HEADERS),
        event=event,
        proof=proof,
        signature=proof.signature,  # During an upgrade, a store of the first release reads only this.
    )
    answer = await fire(request, delivery)
    return json_response(answer) if answer.ignored else json_response(answer.run, 202)


async def fire(request: Request, delivery: FireWebhookRequest) -> FireWebhookResponse:
    """Pass a delivery on without a token, unless its sender has been refused too often."""
    state = request.app.state
    with state.floods.admit(address_of(request), delivery.secret):
        answer: FireWebhookResponse = await state.scheduler.call(delivery, Credentials())
    return answer


def proof_of(request: Request) -> WebhookProof:
    """The headers by which a sender shows that it has the signing key."""
    headers = request.headers
    return WebhookProof(
        signature=_first_header(request, SIGNATURE_HEADERS),
        token=headers.get("x-gitlab-token", ""),
        standard_signatures=" ".join(headers.getlist("webhook-signature")),
        message_id=headers.get("webhook-id", ""),
        timestamp=headers.get("webhook-timestamp", ""),
    )


def _may_be_large(request: Request) -> bool:
    headers = request.headers
    is_unknown = "transfer-encoding" in headers or "content-encoding" in headers
    return is_unknown or int(headers.get("content-length", 0)) > limits.WEBHOOK_PROMPT_BYTES


async def _require_webhook(request: Request, secret: str) -> None:
    """Ask whether the webhook exists, so that no stranger can make the services hold a large body."""
    state = request.app.state
    # A signed webhook refuses this unsigned ping, which shows just as well that it exists.
    with state.floods.admit(address_of(request), secret), suppress(Unauthenticated):
        await state.scheduler.call(FireWebhookRequest(secret=secret, event=webhooks.PING), Credentials())


def _action_in(payload: bytes) -> str:
    """What happened, such as `opened`, if the payload says so where a forge would."""
    with suppress(ValueError, LookupError, AttributeError, TypeError, RecursionError):
        # Unless it is told to send JSON, GitHub sends a form with the JSON as its one field.
        is_form = payload.startswith(b"payload=")
        body = json.loads(unquote_plus(payload.decode().removeprefix("payload=")) if is_form else payload)
        action = body.get("action") or body["object_attributes"]["action"]
        if action.isascii() and action.isprintable():
            return str(action[:60])
    return ""


def _first_header(request: Request, names: tuple[str, ...]) -> str:
    return next((request.headers[name] for name in names if name in request.headers), "")
