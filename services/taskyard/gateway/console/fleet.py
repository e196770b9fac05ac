"""Agents, and the runtimes that run them."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import limits
from taskyard.core.errors import NotFound
from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.agent_pb2 import GetAgentRequest, ListAgentsRequest
from taskyard.v1.runtime_pb2 import ListRuntimesRequest
from taskyard.v1.status_pb2 import GetStatusRequest


async def agents(request: Request) -> Response:
    """The list of agents, with what uses each, which the question before a deletion names."""
    api = Api(request)
    listed = await api.call(ListAgentsRequest(page_size=PAGE_SIZE, page_token=page_token(request)))
    return await page(
        request,
        "agents.html",
        listed=listed,
        users=together(*(_users(api, agent.id) for agent in listed.agents)),
        default_concurrency=limits.DEFAULT_AGENT_CONCURRENCY,
    )


async def _users(api: Api, agent_id: str) -> list[str]:
    try:
        return list((await api.call(GetAgentRequest(agent=agent_id))).used_by)
    except NotFound:
        return []  # The agent was deleted after it was listed.


async def runtimes(request: Request) -> Response:
    """The list of runtimes, under whatever keeps work from running on them."""
    api = Api(request)
    order = ListRuntimesRequest(page_size=PAGE_SIZE, page_token=page_token(request))
    return await page(request, "runtimes.html", listed=api.call(order), status=api.call(GetStatusRequest()))
