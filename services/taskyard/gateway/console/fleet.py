"""Agents, and the runtimes that run them."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits, providers
from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.runtime_pb2 import ListRuntimesRequest


async def agents(request: Request) -> Response:
    """The list of agents."""
    return await page(
        request,
        "agents.html",
        listed=Api(request).call(ListAgentsRequest(page_size=PAGE_SIZE, page_token=page_token(request))),
        providers=providers.CODING_TOOLS + providers.GENERIC,
        default_concurrency=limits.DEFAULT_AGENT_CONCURRENCY,
    )


async def runtimes(request: Request) -> Response:
    """The list of runtimes."""
    order = ListRuntimesRequest(page_size=PAGE_SIZE, page_token=page_token(request))
    return await page(request, "runtimes.html", listed=Api(request).call(order))
