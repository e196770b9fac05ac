"""Autopilots and their firings."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.v1.autopilot_pb2 import GetAutopilotRequest, ListAutopilotRunsRequest, ListAutopilotsRequest


async def index(request: Request) -> Response:
    """The list of autopilots."""
    order = ListAutopilotsRequest(page_size=PAGE_SIZE, page_token=page_token(request))
    return await page(request, "autopilots.html", listed=Api(request).call(order))


async def show(request: Request) -> Response:
    """One autopilot and its firings."""
    api = Api(request)
    autopilot = (await api.call(GetAutopilotRequest(**request.path_params))).autopilot
    runs = ListAutopilotRunsRequest(
        autopilot=autopilot.id, page_size=PAGE_SIZE, page_token=page_token(request)
    )
    return await page(request, "autopilot.html", autopilot=autopilot, history=api.call(runs))
