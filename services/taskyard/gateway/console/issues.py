"""An issue with its graph, its tasks and its thread, and the form for a new one."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.formats import label, state, tone, word
from taskyard.gateway.console.page import PAGE_SIZE, page, page_token
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import GetIssueRequest
from taskyard.v1.person_pb2 import ListPeopleRequest
from taskyard.v1.repository_pb2 import ListRepositoriesRequest
from taskyard.v1.step_pb2 import ListStepsRequest, Step
from taskyard.v1.task_pb2 import TASK_STATUS_RUNNING, ListTasksRequest, Task
from taskyard.v1.workflow_pb2 import ListWorkflowsRequest

# Unless one is chosen, the page opens the step that most needs a look.
_URGENCY = ("failed", "waiting_review", "cancelled", "retrying", "running", "reviewing")


async def new(request: Request) -> Response:
    """The form for a new issue."""
    api = Api(request)
    return await page(
        request,
        "issue-new.html",
        agents=api.all(ListAgentsRequest()),
        workflows=api.all(ListWorkflowsRequest()),
        repositories=api.all(ListRepositoriesRequest()),
    )


async def show(request: Request) -> Response:
    """An issue's page, with one step and one task opened."""
    api, issue, query = Api(request), request.path_params["issue"], request.query_params
    found, steps, tasks = await together(
        api.call(GetIssueRequest(issue=issue)),
        api.all(ListStepsRequest(issue=issue)),
        api.call(ListTasksRequest(issue=issue, page_size=PAGE_SIZE, page_token=query.get("tasks", ""))),
    )
    step = _open_step(steps, query.get("step", ""))
    return await page(
        request,
        "issue.html",
        issue=found.issue,
        steps=steps,
        people=api.all(ListPeopleRequest()),
        step=step,
        graph=[_node(each) for each in steps],
        tasks=tasks,
        open_task=query.get("task") or (step and step.task_id) or _liveliest(tasks.tasks),
        thread=api.call(
            ListCommentsRequest(
                issue=issue, newest_first=True, page_size=PAGE_SIZE, page_token=page_token(request)
            )
        ),
        agents=api.all(ListAgentsRequest()),
    )


def _open_step(steps: list[Step], chosen: str) -> Step | None:
    if chosen:
        return next((step for step in steps if chosen in (step.node, step.id)), None)
    return next((step for status in _URGENCY for step in steps if word(step) == status), None)


def _liveliest(tasks: list[Task]) -> str:
    running = [task for task in tasks if task.status == TASK_STATUS_RUNNING]
    return (running or tasks)[0].id if tasks else ""


def _node(step: Step) -> dict[str, object]:
    caption = f"{label(state(step))} · {step.agent}"
    return {"id": step.node, "needs": list(step.needs), "tone": tone(word(step)), "caption": caption}
