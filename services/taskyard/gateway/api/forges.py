"""Forges' webhooks. The store checks the signature, and the connector then asks the forge what is new."""

import json
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits
from taskyard.gateway.api.floods import address_of
from taskyard.gateway.api.webhooks import proof_of
from taskyard.gateway.api.wire import read_body
from taskyard.gateway.credentials import Credentials
from taskyard.v1.forge_pb2 import NudgeForgeRequest


async def deliver(request: Request) -> Response:
    """Pass a delivery on without a token, unless its sender has been refused too often."""
    state = request.app.state
    payload = await read_body(request, limits.FORGE_PAYLOAD_BYTES)
    delivery = NudgeForgeRequest(
        forge_id=request.path_params["forge"],
        payload=payload,
        proof=proof_of(request),
        path=_repository_path(payload),
    )
    with state.floods.admit(address_of(request), delivery.forge_id):
        await state.scheduler.call(delivery, Credentials())
    return Response(status_code=202)


def _repository_path(payload: bytes) -> str:
    """The repository that a delivery is about; empty if it names none, as a ping may not."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        event = json.loads(payload)
        path = event.get("repository", {}).get("full_name") or event["project"]["path_with_namespace"]
        return str(path[:300].encode("ascii"), "ascii")
    return ""
