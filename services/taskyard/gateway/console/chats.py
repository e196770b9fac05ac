"""Chats. A reply streams as its task's log until it joins the thread."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.chat_pb2 import GetChatRequest, ListChatsRequest
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.task_pb2 import ListTasksRequest

RECENT_TASKS = 20


async def index(request: Request) -> Response:
    """The list of chats."""
    return await page(request, "chats.html", chats=Api(request).all(ListChatsRequest()))


async def show(request: Request) -> Response:
    """One chat's messages and recent tasks."""
    api = Api(request)
    chat = (await api.call(GetChatRequest(**request.path_params))).chat
    thread = ListCommentsRequest(
        chat=chat.id, newest_first=True, page_size=PAGE_SIZE, page_token=page_token(request)
    )
    return await page(
        request,
        "chat.html",
        chat=chat,
        thread=api.call(thread),
        tasks=api.call(ListTasksRequest(chat=chat.id, page_size=RECENT_TASKS)),
        agents=api.all(ListAgentsRequest()),
    )
