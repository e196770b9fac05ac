"""The first run: the steps from an empty workspace to its first completed issue."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core.providers import CODING_TOOLS
from taskyard.gateway.console.invitations import invitation
from taskyard.gateway.console.page import page
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1 import issue_pb2
from taskyard.v1.agent_pb2 import Agent, ListAgentsRequest
from taskyard.v1.forge_pb2 import Forge, ListForgesRequest
from taskyard.v1.issue_pb2 import Issue, IssueFilter, ListIssuesRequest
from taskyard.v1.repository_pb2 import ListRepositoriesRequest, Repository
from taskyard.v1.runtime_pb2 import (
    PROVIDER_STATE_READY,
    RUNTIME_STATUS_ONLINE,
    ListRuntimesRequest,
    ProviderInfo,
    Runtime,
)


@dataclass
class Progress:
    """What a workspace has so far. `issue` is a completed one, or else the newest."""

    runtimes: list[Runtime]
    repositories: list[Repository]
    agents: list[Agent]
    forges: list[Forge]
    issue: Issue | None

    def tools(self, *, ready: bool) -> list[ProviderInfo]:
        """The coding tools that are ready on some runtime, or those that are ready on none; each once."""
        known = [tool for each in self.runtimes for tool in each.providers if tool.name in CODING_TOOLS]
        known.sort(key=lambda tool: (tool.name, tool.state == PROVIDER_STATE_READY))
        best = {tool.name: tool for tool in known}.values()
        return [tool for tool in best if (tool.state == PROVIDER_STATE_READY) == ready]


async def _newest_issue(api: Api, *statuses: "issue_pb2.IssueStatus.ValueType") -> Issue | None:
    listed = await api.call(ListIssuesRequest(filter=IssueFilter(statuses=statuses), page_size=1))
    return next(iter(listed.issues), None)


async def is_over(api: Api) -> bool:
    """Whether the workspace has seen an issue through, so that Today need not lead to the first run."""
    ends = (issue_pb2.ISSUE_STATUS_COMPLETED, issue_pb2.ISSUE_STATUS_ARCHIVED)
    return any(await together(*(_newest_issue(api, status) for status in ends)))


async def show(request: Request) -> Response:
    """The steps, each with what has been done and the button that does the rest."""
    api = Api(request)
    runtimes, repositories, agents, forges, completed, newest = await together(
        api.call(ListRuntimesRequest()),
        api.call(ListRepositoriesRequest()),
        api.call(ListAgentsRequest()),
        api.call(ListForgesRequest()),
        _newest_issue(api, issue_pb2.ISSUE_STATUS_COMPLETED),
        _newest_issue(api),
    )
    progress = Progress(
        runtimes=[each for each in runtimes.runtimes if each.status == RUNTIME_STATUS_ONLINE],
        repositories=list(repositories.repositories),
        agents=list(agents.agents),
        forges=list(forges.forges),
        issue=completed or newest,
    )
    return await page(request, "first-run.html", progress=progress, invitation=invitation(request))
