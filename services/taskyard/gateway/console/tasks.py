"""Tasks, whether or not they belong to an issue."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.v1.issue_pb2 import GetIssueRequest
from taskyard.v1.task_pb2 import GetTaskRequest, ListTasksRequest


async def index(request: Request) -> Response:
    """The list of tasks, filtered by text or agent."""
    query = request.query_params
    order = ListTasksRequest(
        page_size=PAGE_SIZE,
        page_token=page_token(request),
        text=query.get("q", ""),
        agent=query.get("agent", ""),
    )
    return await page(request, "tasks.html", tasks=Api(request).call(order))


async def show(request: Request) -> Response:
    """One task's page, with its log."""
    api = Api(request)
    task = (await api.call(GetTaskRequest(**request.path_params))).task
    issue = (await api.call(GetIssueRequest(issue=task.issue_id))).issue if task.issue_id else None
    return await page(request, "task.html", task=task, issue=issue)
