"""The inbox."""

from collections.abc import Iterable

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.comment_pb2 import GetCommentRequest
from taskyard.v1.inbox_pb2 import INBOX_KIND_QUESTION, InboxItem, ListInboxItemsRequest


async def index(request: Request) -> Response:
    """The caller's unread items; with `?all` the read ones too, and with `?everyone` other people's."""
    unread_only = "all" not in request.query_params
    everyone = "everyone" in request.query_params
    order = ListInboxItemsRequest(
        unread_only=unread_only, everyone=everyone, page_size=PAGE_SIZE, page_token=page_token(request)
    )
    api = Api(request)
    inbox = await api.call(order)
    return await page(
        request,
        "inbox.html",
        inbox=inbox,
        open_questions=_open_questions(api, inbox.items),
        everyone=everyone,
        unread_only=unread_only,
    )


async def _open_questions(api: Api, items: Iterable[InboxItem]) -> set[str]:
    """The IDs of the items' questions that still wait for an answer, which reading an item does not give."""
    asked = [item.subject_id for item in items if item.kind == INBOX_KIND_QUESTION]
    found = await together(*(api.find(GetCommentRequest(comment_id=each)) for each in asked))
    return {each.comment.id for each in found if each and each.comment.awaits_answer}
