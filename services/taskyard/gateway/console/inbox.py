"""The inbox."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.v1.inbox_pb2 import ListInboxItemsRequest


async def index(request: Request) -> Response:
    """The caller's unread items; with `?all` the read ones too, and with `?everyone` other people's."""
    unread_only = "all" not in request.query_params
    everyone = "everyone" in request.query_params
    order = ListInboxItemsRequest(
        unread_only=unread_only, everyone=everyone, page_size=PAGE_SIZE, page_token=page_token(request)
    )
    return await page(
        request, "inbox.html", inbox=Api(request).call(order), everyone=everyone, unread_only=unread_only
    )
