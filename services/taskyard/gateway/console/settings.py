"""The pages under Settings: the workspace itself, and a list for each kind of record that sets it up."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core.errors import NotFound
from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.console.records import list_request
from taskyard.gateway.upstream import Api
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.workspace_pb2 import GetWorkspaceRequest


@dataclass(frozen=True)
class Tab:
    """A page that lists the records of one kind. `name` is in its address, and names its template."""

    name: str
    kind: str


TABS = {
    tab.name: tab
    for tab in (
        Tab("repositories", "repository"),
        Tab("forges", "forge"),
        Tab("people", "person"),
        Tab("tokens", "token"),
        Tab("notifiers", "notifier"),
        Tab("skills", "skill"),
        Tab("prices", "price"),
    )
}
# A skill is listed with its files, which may take 2 MiB.
_PAGE_SIZES = {"skill": 20}


async def workspace(request: Request) -> Response:
    """The workspace's pause and limits, and its agents' caps, sandboxes, labels and secrets."""
    api = Api(request)
    found = (await api.call(GetWorkspaceRequest())).workspace
    agents = api.all(ListAgentsRequest())
    return await page(request, "settings/workspace.html", tabs=TABS, tab=None, workspace=found, agents=agents)


async def records(request: Request) -> Response:
    """One page of the records that a tab lists."""
    tab = TABS.get(request.path_params["tab"])
    if not tab:
        raise NotFound(f"Settings has no such page; it has {', '.join(TABS)}.", "NO_SUCH_ROUTE")
    size = _PAGE_SIZES.get(tab.kind, PAGE_SIZE)
    listed = Api(request).call(list_request(tab.kind, page_size=size, page_token=page_token(request)))
    return await page(request, f"settings/{tab.name}.html", tabs=TABS, tab=tab, listed=listed)
