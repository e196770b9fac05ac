"""Webhooks. The store checks the secret, the signature and each autopilot's rate."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits
from taskyard.gateway.api.floods import address_of
from taskyard.gateway.api.wire import json_response, read_body
from taskyard.gateway.credentials import Credentials
from taskyard.v1.autopilot_pb2 import FireWebhookRequest, FireWebhookResponse

SIGNATURE_HEADERS = ("x-taskyard-signature", "x-hub-signature-256")
DELIVERY_HEADERS = ("x-taskyard-delivery", "x-github-delivery", "x-delivery-id", "idempotency-key")


async def deliver(request: Request) -> Response:
    """Take a plain HTTP delivery, and answer with the firing."""
    delivery = FireWebhookRequest(
        secret=request.path_params["secret"],
        payload=await read_body(request, limits.WEBHOOK_PAYLOAD_BYTES),
        signature=_first_header(request, SIGNATURE_HEADERS),
        delivery_id=_first_header(request, DELIVERY_HEADERS),
    )
    return json_response((await fire(request, delivery)).run, 202)


async def fire(request: Request, delivery: FireWebhookRequest) -> FireWebhookResponse:
    """Pass a delivery on without a token, unless its sender has been refused too often."""
    state = request.app.state
    with state.floods.admit(address_of(request), delivery.secret):
        answer: FireWebhookResponse = await state.scheduler.call(delivery, Credentials())
    return answer


def _first_header(request: Request, names: tuple[str, ...]) -> str:
    return next((request.headers[name] for name in names if name in request.headers), "")
