"""The diff of an issue or a task."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import lru_cache

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from taskyard.core import branches
from taskyard.core.errors import FailedPrecondition
from taskyard.gateway.console import diffs
from taskyard.gateway.console.page import page
from taskyard.gateway.upstream import Api
from taskyard.v1.issue_pb2 import GetIssueRequest
from taskyard.v1.step_pb2 import ListStepsRequest
from taskyard.v1.task_pb2 import GetTaskRequest
from taskyard.v1.work_pb2 import GetDiffRequest

SHOWN_LINES = 5000


@dataclass
class Changes:
    """A diff as a page shows it. If there is none, `absence` says why."""

    files: list[diffs.File] = field(default_factory=list)
    shortened: bool = False
    absence: str = ""


# An open page is fetched again at every event, mostly with the same patch.
_parse = lru_cache(maxsize=8)(diffs.parse)


def _order(request: Request) -> GetDiffRequest:
    """Whose diff an address means. On an issue's page, `?task=` picks one of its branches."""
    if "issue" in request.path_params and (task := request.query_params.get("task")):
        return GetDiffRequest(task=task, total=True)
    return GetDiffRequest(**request.path_params)


async def _changes(request: Request) -> Changes:
    try:
        answer = await Api(request).call(_order(request))
    except FailedPrecondition as error:
        return Changes(absence=error.message)
    lines = answer.patch.decode(errors="replace").split("\n")
    files = await asyncio.to_thread(_parse, "\n".join(lines[:SHOWN_LINES]))
    return Changes(files, shortened=bool(answer.next_page_token or any(lines[SHOWN_LINES:])))


async def of_issue(request: Request) -> Response:
    """The page with an issue's diff."""
    api = Api(request)
    # The issue is read first, so that a verdict never covers a newer commit than the diff shows.
    issue = (await api.call(GetIssueRequest(**request.path_params))).issue
    steps = api.all(ListStepsRequest(issue=issue.id))
    task = request.query_params.get("task", "")
    named = (branch for branch in issue.branches if branch.work.task_id == task)
    return await page(
        request,
        "issue-changes.html",
        issue=issue,
        steps=steps,
        branch=next(named, None) if task else branches.latest(issue),
        other_task="" if task == issue.work.task_id else task,
        changes=_changes(request),
    )


async def of_task(request: Request) -> Response:
    """The page with a task's diff."""
    task = (await Api(request).call(GetTaskRequest(**request.path_params))).task
    return await page(request, "task-changes.html", task=task, changes=_changes(request))


async def download(request: Request) -> Response:
    """The whole patch of an issue or a task, as a file."""
    api, order = Api(request), _order(request)
    first = await api.call(order)

    async def pieces() -> AsyncIterator[bytes]:
        answer = first
        yield answer.patch
        while answer.next_page_token:
            order.page_token = answer.next_page_token
            answer = await api.call(order)
            yield answer.patch

    return StreamingResponse(
        pieces(), media_type="text/x-diff", headers={"content-disposition": "attachment"}
    )
