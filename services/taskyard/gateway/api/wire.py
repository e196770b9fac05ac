"""Messages and errors as HTTP bodies."""

import base64
import json
import math
import zlib
from typing import TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.error_details_pb2 import ErrorInfo
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from taskyard.core import errors
from taskyard.core.text import format_size, headline
from taskyard.rpc.errors import DOMAIN

M = TypeVar("M", bound=Message)

JSON = "application/json"
SMALL_BODY_BYTES = 4096

_STATUS_BY_CODE = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
# For these reasons HTTP has a more exact status than the one for their gRPC code.
_STATUS_BY_REASON = {"BODY_TOO_LARGE": 413, "UNSUPPORTED_MEDIA_TYPE": 415, "NO_SUCH_METHOD": 404}


def http_status(error: errors.TaskyardError) -> int:
    """The HTTP status that stands for this error."""
    return _STATUS_BY_REASON.get(error.reason) or _STATUS_BY_CODE.get(error.code, 500)


def error_body(error: errors.TaskyardError) -> dict[str, object]:
    """Connect's form of an error, with the reason also where curl and jq find it."""
    info = ErrorInfo(domain=DOMAIN, reason=error.reason).SerializeToString()
    return {
        "code": "canceled" if isinstance(error, errors.Cancelled) else error.code.lower(),
        "message": error.message,
        "reason": error.reason,
        "details": [{"type": "google.rpc.ErrorInfo", "value": base64.b64encode(info).decode().rstrip("=")}],
    }


def error_response(error: errors.TaskyardError, status: int | None = None) -> Response:
    """The error as JSON, with its usual status unless one is given."""
    headers = {"www-authenticate": "Bearer"} if isinstance(error, errors.Unauthenticated) else {}
    if error.retry_after:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    return JSONResponse(error_body(error), status or http_status(error), headers)


def to_json(message: Message, *, camel_case: bool = False) -> str:
    """The message as compact JSON, with the fields that are at their default too."""
    fields = json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=not camel_case
    )
    return json.dumps(fields, separators=(",", ":"))


def json_response(message: Message, status: int = 200) -> Response:
    """A response whose body is the message, with field names as in the protos."""
    return Response(to_json(message), status, media_type=JSON)


def from_json(body: bytes, kind: type[M]) -> M:
    """Read either spelling of field names. An empty body is an empty message."""
    text = body.decode("utf-8-sig", errors="surrogateescape").strip() or "{}"
    try:
        if not text.startswith("{"):
            raise json_format.ParseError("it is no JSON object")
        return json_format.Parse(text, kind())
    except json_format.ParseError as error:
        cause = headline(str(error), 300).rstrip(".").encode(errors="replace").decode()
        raise errors.InvalidArgument(f"The body is not a {kind.__name__}: {cause}.", "BAD_BODY") from error


async def read_body(request: Request, limit: int) -> bytes:
    """Read and unpack the body. Refuse one over `limit` bytes, be it announced, chunked or compressed."""
    too_large = errors.ResourceExhausted(
        f"The body is larger than the limit of {format_size(limit)}.", "BODY_TOO_LARGE"
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    unpacked = _unpack(bytes(body), request.headers.get("content-encoding", "identity").lower(), limit + 1)
    if len(unpacked) > limit:
        raise too_large
    return unpacked


def _unpack(body: bytes, encoding: str, most: int) -> bytes:
    if encoding == "identity" or not body:
        return body
    if encoding != "gzip":
        raise errors.Unimplemented(f"The encoding {encoding!r} is not supported; use gzip or identity.")
    stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        unpacked = stream.decompress(body, most)
        if len(unpacked) < most and not stream.eof:
            raise zlib.error("it ends early")
        if stream.unused_data:
            raise zlib.error("more follows its end; send one stream")
    except zlib.error as error:
        raise errors.InvalidArgument(f"The body is not valid gzip ({error}).", "BAD_BODY") from error
    return unpacked
