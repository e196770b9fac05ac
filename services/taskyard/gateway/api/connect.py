"""Every public unary RPC, in the Connect protocol. The descriptors say which there are."""

import re

from google.protobuf.message import DecodeError, Message
from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument, Unimplemented
from taskyard.gateway.api import webhooks
from taskyard.gateway.api.wire import JSON, M, from_json, read_body, to_json
from taskyard.gateway.upstream import CALL_SECONDS, Api
from taskyard.rpc.methods import Method, public_methods
from taskyard.v1.autopilot_pb2 import FireWebhookRequest
from taskyard.v1.token_pb2 import GetCallerRequest

BINARY = "application/proto"
# A larger body is slow to parse, so its token is checked first.
UNVERIFIED_BODY_BYTES = 64 * limits.KIB

_METHODS = {method.path: method for method in public_methods()}


async def call(request: Request) -> Response:
    """Pass a Connect request on to the RPC that its path names, and answer in the same encoding."""
    method, media_type = _method(request.url.path), _media_type(request)
    answer: Message
    if method.request is FireWebhookRequest:  # Its secret is its credential.
        body = await read_body(request, 2 * limits.WEBHOOK_PROMPT_BYTES)
        answer = await webhooks.fire(request, _decode(body, media_type, FireWebhookRequest))
    else:
        api = Api(request)
        body = await read_body(request, limits.MESSAGE_BYTES)
        if len(body) > UNVERIFIED_BODY_BYTES:
            await api.call(GetCallerRequest())
        answer = await api.call(_decode(body, media_type, method.request), _timeout(request))
    content = to_json(answer, camel_case=True) if media_type == JSON else answer.SerializeToString()
    return Response(content, media_type=media_type)


def _method(path: str) -> Method:
    if path not in _METHODS:
        raise Unimplemented(f"There is no RPC {path[1:]!r}; see the API reference.", "NO_SUCH_METHOD")
    if _METHODS[path].shape != "unary_unary":
        raise Unimplemented(
            f"{_METHODS[path].name} is a stream; use gRPC, or for a watch its route under /api.", "NOT_UNARY"
        )
    return _METHODS[path]


def _media_type(request: Request) -> str:
    media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    if media_type not in (JSON, BINARY):
        raise InvalidArgument(f"Send the header Content-Type: {JSON}, or {BINARY}.", "UNSUPPORTED_MEDIA_TYPE")
    return media_type


def _timeout(request: Request) -> float:
    milliseconds = request.headers.get("connect-timeout-ms")
    if milliseconds is None:
        return CALL_SECONDS
    if not re.fullmatch(r"[0-9]{1,10}", milliseconds):
        raise InvalidArgument("Connect-Timeout-Ms must be a whole number of up to ten digits.")
    return int(milliseconds) / 1000


def _decode(body: bytes, media_type: str, kind: type[M]) -> M:
    if media_type == JSON:
        return from_json(body, kind)
    try:
        return kind.FromString(body)
    except DecodeError as error:
        raise InvalidArgument(f"The body is not a binary {kind.__name__}.", "BAD_BODY") from error
