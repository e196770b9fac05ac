"""The board: the newest issues of each status, or all of one status a page at a time."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from taskyard.core.errors import InvalidArgument
from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1 import common_pb2, issue_pb2
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.issue_pb2 import CountIssuesRequest, IssueFilter, ListIssuesRequest, ListIssuesResponse
from taskyard.v1.workflow_pb2 import ListWorkflowsRequest

CARDS_PER_COLUMN = 25
PARAMETERS = ("q", "status", "agent", "workflow", "author", "label", "repo")

# Statuses that an issue only passes through share a column with their neighbour.
COLUMNS = {
    "draft": [issue_pb2.ISSUE_STATUS_DRAFT],
    "todo": [issue_pb2.ISSUE_STATUS_TODO, issue_pb2.ISSUE_STATUS_PLANNED],
    "in_progress": [issue_pb2.ISSUE_STATUS_IN_PROGRESS, issue_pb2.ISSUE_STATUS_CHANGES_REQUESTED],
    "error": [issue_pb2.ISSUE_STATUS_ERROR],
    "review_pending": [issue_pb2.ISSUE_STATUS_REVIEW_PENDING],
    "completed": [issue_pb2.ISSUE_STATUS_APPROVED, issue_pb2.ISSUE_STATUS_COMPLETED],
    "archived": [issue_pb2.ISSUE_STATUS_ARCHIVED],
}
AUTHORS = {
    "people": common_pb2.AUTHOR_KIND_PERSON,
    "agents": common_pb2.AUTHOR_KIND_AGENT,
    "autopilots": common_pb2.AUTHOR_KIND_SYSTEM,
}


@dataclass
class Column:
    """One column: how many issues it has, and the page of them that is shown."""

    name: str
    count: int
    page: ListIssuesResponse


async def show(request: Request) -> Response:
    """The whole board, or with `?status=` one column."""
    api, status = Api(request), request.query_params.get("status", "")
    if status and status not in COLUMNS:
        raise InvalidArgument(f"The board has no column {status!r}; it has {', '.join(COLUMNS)}.")
    return await page(
        request,
        "board.html",
        columns=_columns(request, status),
        statuses=COLUMNS,
        authors=AUTHORS,
        agents=api.all(ListAgentsRequest()),
        workflows=api.all(ListWorkflowsRequest()),
    )


def _filter(request: Request, *columns: str) -> IssueFilter:
    query = request.query_params
    return IssueFilter(
        statuses=[status for column in columns for status in COLUMNS[column]],
        text=query.get("q", "").strip(),
        assignee=query.get("agent", ""),
        workflow=query.get("workflow", ""),
        labels=query.getlist("label"),
        repository=query.get("repo", ""),
        author_kind=AUTHORS.get(query.get("author", ""), common_pb2.AUTHOR_KIND_UNSPECIFIED),
    )


async def _columns(request: Request, only: str) -> list[Column]:
    api = Api(request)
    is_search = bool(request.query_params.get("q", "").strip())
    names = [only] if only else [name for name in COLUMNS if is_search or name != "archived"]
    size, token = (PAGE_SIZE, page_token(request)) if only else (CARDS_PER_COLUMN, "")
    totals = await api.call(CountIssuesRequest(filter=_filter(request, *names)))

    async def column(name: str) -> Column:
        counts = {total.status: total.count for total in totals.counts if total.status in COLUMNS[name]}
        if not counts:
            return Column(name, 0, ListIssuesResponse())
        wanted = _filter(request)
        wanted.statuses.extend(counts)  # That is usually one status, which the store finds by index.
        issues = await api.call(ListIssuesRequest(filter=wanted, page_size=size, page_token=token))
        return Column(name, sum(counts.values()), issues)

    return await together(*map(column, names))
