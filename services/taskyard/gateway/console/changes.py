"""The Changes page of an issue or a task, the lines that it fetches as it is read, and its patch.

An open page is read again at every event. It then says, in a header, what it shows. The answer keeps to that
version, holds no diff, and tells of newer work. So nothing changes under a reviewer's eyes.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from itertools import accumulate
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from taskyard.core import branches
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.gateway.console import diff_versions, diffs
from taskyard.gateway.console.diffs import Diff, File, Version
from taskyard.gateway.console.formats import has_changes
from taskyard.gateway.console.page import draw, page
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.issue_pb2 import ISSUE_STATUS_REVIEW_PENDING, GetIssueRequest
from taskyard.v1.step_pb2 import ListStepsRequest
from taskyard.v1.task_pb2 import GetTaskRequest
from taskyard.v1.work_pb2 import Work

FILES_PER_PAGE = 1000
_SHOWN_HEADER = "taskyard-shown"
_LINES_AT_ONCE = 400  # The page comes with this many changed lines, and fetches the others.
_OPEN_LINES = 30_000  # Files past this many are folded, so that a browser stays quick.


@dataclass(frozen=True)
class Shown:
    """The version of some work that a page shows, and how the page's address narrows it."""

    version: Version
    commit: str
    content: str  # It differs whenever the files do, also if only uncommitted ones do.
    since: str = ""  # If set, only what differs from this task's work is shown.

    @classmethod
    def of(cls, work: Work, *, total: bool, since: str = "") -> "Shown":
        """The work as it is now."""
        content = _digest(" ".join(map(branches.tip, work.repositories)))
        return cls(Version(work.task_id, work.checkpoint_id, total), work.commit, content, since)

    @property
    def lines_address(self) -> str:
        """Where its files' lines are fetched."""
        query = {"checkpoint": self.version.checkpoint_id, "total": "1" * self.version.total}
        return f"/tasks/{self.version.task}/changes/lines?{urlencode({**query, 'since': self.since})}"


@dataclass(frozen=True)
class Changes:
    """What a Changes page needs. Without `diff`, the browser has it already, or `absence` says why not."""

    shown: Shown
    key: str  # It names the elements that hold the diff, which are kept for as long as it stays the same.
    pin: str = ""  # What the page sends back when it is read again.
    newer_commit: str = ""
    diff: Diff | None = None
    absence: str = ""
    first: int = 0

    @property
    def entries(self) -> list[tuple[int, File]]:
        """This page's files, each with its place in the diff."""
        return list(enumerate(self.diff.files if self.diff else ()))[self.first : self.first + FILES_PER_PAGE]

    @property
    def states(self) -> list[str]:
        """For each entry, whether it is `drawn` with the page, `open` but fetched later, or `folded`."""
        files = [file for _, file in self.entries]
        ends = accumulate(0 if file.is_large else file.size for file in files)
        return [
            "folded" if file.is_large or end > _OPEN_LINES else "open" if end > _LINES_AT_ONCE else "drawn"
            for file, end in zip(files, ends, strict=True)
        ]


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def _number(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InvalidArgument("The address names files by something that is not their number.")
    return int(text)


async def _load(api: Api, version: Version, since: str) -> Diff:
    if not since:
        return await diffs.load(api, version)
    earlier, later = await together(diffs.load(api, Version(since)), diffs.load(api, version))
    return await asyncio.to_thread(diff_versions.between, earlier, later)


async def _changes(request: Request, work: Work, *, total: bool, awaits_verdict: bool) -> Changes:
    """The diff of this work, unless the browser says that it shows one for this address already."""
    latest = Shown.of(work, total=total, since=request.query_params.get("since", "") if total else "")
    place = _digest(f"{request.url.path}?{request.url.query}")
    pinned = QueryParams(request.headers.get(_SHOWN_HEADER, ""))
    is_drawn = pinned.get("place") == place
    shown = latest
    if is_drawn and pinned.get("content") != latest.content:
        version = Version(pinned.get("task", ""), pinned.get("checkpoint_id", ""), total)
        shown = Shown(version, pinned.get("commit", ""), pinned.get("content", ""), latest.since)
    pin = urlencode({"place": place, **vars(shown.version), "commit": shown.commit, "content": shown.content})
    changes = Changes(shown, f"{place}-{shown.content}", pin)
    if is_drawn:
        return changes if shown is latest else replace(changes, newer_commit=work.commit or "none")
    # Where there is nothing to read or to judge yet, the first changes appear by themselves.
    empty = Changes(shown, "none", absence="No files have been saved for it yet.")
    if not work.task_id:
        return empty
    if not (awaits_verdict or has_changes(work)):
        return replace(empty, absence="The agent has changed no file.")
    try:
        diff = await _load(Api(request), shown.version, shown.since)
    except FailedPrecondition as error:
        return (
            replace(changes, absence=error.message)
            if awaits_verdict
            else replace(empty, absence=error.message)
        )
    return replace(changes, diff=diff, first=_number(request.query_params.get("from", "0")))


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
        changes=_changes(request, work, total=True, awaits_verdict=awaits_verdict),
    )


async def of_task(request: Request) -> Response:
    """The page with a task's diff, where its step can be judged if it waits for that."""
    api = Api(request)
    task = (await api.call(GetTaskRequest(**request.path_params))).task
    steps = await api.all(ListStepsRequest(issue=task.issue_id)) if task.step_id else []
    step = next((step for step in steps if step.task_id == task.id), None)
    changes = _changes(request, task.work, total=False, awaits_verdict=bool(step and step.commit))
    return await page(request, "task-changes.html", task=task, step=step, changes=changes)


async def lines(request: Request) -> Response:
    """The tables of the files that `?files=` names by their places in a diff."""
    query = request.query_params
    version = Version(request.path_params["task"], query.get("checkpoint", ""), bool(query.get("total")))
    wanted = {_number(each) for each in query.get("files", "0").split(",")}
    diff = await _load(Api(request), version, query.get("since", ""))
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
