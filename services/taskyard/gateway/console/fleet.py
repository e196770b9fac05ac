"""Agents, and the runtimes that run them."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits
from taskyard.gateway.console.invitations import invitation
from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.runtime_pb2 import ListRuntimesRequest
from taskyard.v1.status_pb2 import GetStatusRequest


async def agents(request: Request) -> Response:
    """The list of agents."""
    listed = Api(request).call(ListAgentsRequest(page_size=PAGE_SIZE, page_token=page_token(request)))
    return await page(
        request, "agents.html", listed=listed, default_concurrency=limits.DEFAULT_AGENT_CONCURRENCY
    )


async def runtimes(request: Request) -> Response:
    """The list of runtimes, under whatever keeps work from running on them."""
    api = Api(request)
    order = ListRuntimesRequest(page_size=PAGE_SIZE, page_token=page_token(request))
    return await page(
        request,
        "runtimes.html",
        listed=api.call(order),
        status=api.call(GetStatusRequest()),
        invitation=invitation(request),
    )
