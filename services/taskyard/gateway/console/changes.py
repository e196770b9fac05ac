"""The Changes page of an issue or a task, the lines that it fetches as it is read, and its patch."""

import asyncio
import time
from collections.abc import AsyncIterator

from google.protobuf.timestamp_pb2 import Timestamp
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from taskyard.core import branches, tasks
from taskyard.gateway.console import diffs, shown_diffs
from taskyard.gateway.console.diffs import Version
from taskyard.gateway.console.page import draw, page
from taskyard.gateway.upstream import Api
from taskyard.v1.issue_pb2 import ISSUE_STATUS_REVIEW_PENDING, GetIssueRequest
from taskyard.v1.step_pb2 import ListStepsRequest
from taskyard.v1.task_pb2 import GetTaskRequest
from taskyard.v1.work_pb2 import Work

_FETCH_SECONDS = 15  # How long a page waits for a running task's newest files, before it shows older ones.


async def of_issue(request: Request) -> Response:
    """The page with an issue's diff. `?task=` picks one of its branches."""
    api, task = Api(request), request.query_params.get("task", "")
    issue = (await api.call(GetIssueRequest(**request.path_params))).issue
    named = (branch for branch in issue.branches if branch.work.task_id == task)
    branch = next(named, None) if task else branches.latest(issue)
    work = branch.work if branch else Work()
    if task and not branch:
        work = (await api.call(GetTaskRequest(task=task))).task.work
    is_result = work.task_id == issue.work.task_id
    awaits_verdict = is_result and issue.status == ISSUE_STATUS_REVIEW_PENDING
    return await page(
        request,
        "issue-changes.html",
        issue=issue,
        steps=api.all(ListStepsRequest(issue=issue.id)),
        branch=branch,
        is_result=is_result,
        changes=shown_diffs.read(
            request, work, total=True, pin=shown_diffs.pin_of(request), awaits_verdict=awaits_verdict
        ),
    )


async def of_task(request: Request) -> Response:
    """The page with a task's diff, where its step can be judged if it waits for that.

    `?asked=` is the time at which CheckpointTask asked the task's runtime for its newest files.
    """
    api = Api(request)
    task = (await api.call(GetTaskRequest(**request.path_params))).task
    steps = await api.all(ListStepsRequest(issue=task.issue_id)) if task.step_id else []
    step = next((step for step in steps if step.task_id == task.id), None)
    asked = _asked_time(request)
    has_arrived = asked is not None and tasks.has_stored_files(task, asked)
    is_newest = has_arrived and not task.unsaved_message
    is_behind = "asked" in request.query_params and task.status == tasks.RUNNING and not is_newest
    if asked and not has_arrived and time.time() < asked.seconds + _FETCH_SECONDS:
        changes, is_behind = shown_diffs.absent(task.work, "Its runtime is sending its newest files."), False
    else:
        pin, awaits_verdict = shown_diffs.pin_of(request), bool(step and step.commit)
        changes = await shown_diffs.read(
            request, task.work, total=False, pin=pin, awaits_verdict=awaits_verdict
        )
    return await page(
        request, "task-changes.html", task=task, step=step, changes=changes, is_behind=is_behind
    )


def _asked_time(request: Request) -> Timestamp | None:
    asked = Timestamp()
    try:
        asked.FromJsonString(request.query_params.get("asked", ""))
    except ValueError:
        # CheckpointTask gives no time if the runtime is offline or too old to be asked.
        return None
    return asked


async def lines(request: Request) -> Response:
    """The tables of the files that `?files=` names by their places in a diff."""
    query = request.query_params
    version = Version(request.path_params["task"], query.get("checkpoint", ""), bool(query.get("total")))
    wanted = {shown_diffs.file_number(each) for each in query.get("files", "0").split(",")}
    diff = await shown_diffs.load(Api(request), version, query.get("since", ""))
    entries = [(index, file) for index, file in enumerate(diff.files) if index in wanted]
    return await asyncio.to_thread(draw, request, "diff-lines.html", entries=entries)


async def download(request: Request) -> Response:
    """The whole patch of an issue or a task, as a file."""
    api, query = Api(request), request.query_params
    is_issues = "issue" in request.path_params
    task = query.get("task", "") if is_issues else request.path_params["task"]
    if not task:
        issue = (await api.call(GetIssueRequest(**request.path_params))).issue
        task = branches.require_latest(issue).work.task_id
    pieces = diffs.patch_pieces(api, Version(task, query.get("checkpoint", ""), total=is_issues))
    first = await anext(pieces)  # An error must come before the answer has begun.

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return StreamingResponse(whole(), media_type="text/x-diff", headers={"content-disposition": "attachment"})
