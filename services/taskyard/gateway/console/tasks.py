"""Tasks, whether or not they belong to an issue."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.issue_pb2 import GetIssueRequest
from taskyard.v1.step_pb2 import ListStepsRequest
from taskyard.v1.task_pb2 import GetTaskRequest, ListTasksRequest, Task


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
    situation = await _situation(api, task) if task.issue_id else {"issue": None}
    return await page(request, "task.html", task=task, agents=api.all(ListAgentsRequest()), **situation)


async def _situation(api: Api, task: Task) -> dict[str, Any]:
    """What decides whether a task of an issue can be retried or continued: see `refusals.py`."""
    found, steps, tasks = await together(
        api.call(GetIssueRequest(issue=task.issue_id)),
        api.all(ListStepsRequest(issue=task.issue_id)),
        api.call(ListTasksRequest(issue=task.issue_id, agent=task.agent, page_size=PAGE_SIZE)),
    )
    tasks.tasks.append(task)  # An old task may not be on the first page.
    return {"issue": found.issue, "steps": steps, "tasks": tasks}
