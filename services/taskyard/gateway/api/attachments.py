"""Attachments as plain HTTP bodies, served so that none can run as a page of this origin."""

from collections.abc import AsyncIterator
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from taskyard.core import attachments, limits
from taskyard.gateway.api.wire import json_response, read_body
from taskyard.gateway.upstream import Api
from taskyard.v1.attachment_pb2 import Attachment, DownloadAttachmentRequest, UploadAttachmentRequest
from taskyard.v1.token_pb2 import GetCallerRequest


async def upload(request: Request) -> Response:
    """Store the body as a file with the name in `?name=`, and answer with the attachment."""
    api = Api(request)
    await api.call(GetCallerRequest())  # A stranger's body is not worth reading.
    data = await read_body(request, limits.ATTACHMENT_BYTES)
    order = UploadAttachmentRequest(name=request.query_params.get("name", ""), data=data)
    return json_response((await api.call(order)).attachment, 201)


async def download(request: Request) -> Response:
    """Send an attachment's bytes."""
    api, order = Api(request), DownloadAttachmentRequest(attachment=request.path_params["attachment"])
    first = await api.call(order)

    async def pieces() -> AsyncIterator[bytes]:
        answer = first
        yield answer.data
        while answer.next_page_token:
            order.page_token = answer.next_page_token
            answer = await api.call(order)
            yield answer.data

    return StreamingResponse(pieces(), headers=_headers(first.attachment))


def _headers(attachment: Attachment) -> dict[str, str]:
    """A picture is shown, and anything else is saved.

    Every response has `nosniff`, so a browser keeps to the type. Should one render the file all the same, the
    policy gives it no scripts and no origin.
    """
    is_picture = attachment.media_type in attachments.PICTURES
    name = quote(attachments.file_name(attachment))
    return {
        "content-type": attachment.media_type if is_picture else attachments.ANY_BYTES,
        "content-length": str(attachment.size),
        "content-disposition": f"{'inline' if is_picture else 'attachment'}; filename*=UTF-8''{name}",
        "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    }
