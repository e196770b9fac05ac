"""An issue's tries side by side, or else the branches that reruns and rewinds have left."""

from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from taskyard.core import branches, budgets, takeovers
from taskyard.gateway.console import shown_diffs
from taskyard.gateway.console.page import page
from taskyard.gateway.console.shown_diffs import Changes
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.issue_pb2 import GetIssueRequest, Issue
from taskyard.v1.takeover_pb2 import CompareTriesRequest, Try
from taskyard.v1.task_pb2 import GetTaskRequest, ListTasksRequest

_COUNTED_TASKS = 1000


@dataclass(frozen=True)
class Column:
    """One go at the issue, with its diff. `name` stays the same when the page is read again."""

    name: str
    outcome: Try
    changes: Changes


async def show(request: Request) -> Response:
    """The page with a column for each try or branch."""
    api = Api(request)
    issue = (await api.call(GetIssueRequest(**request.path_params))).issue
    outcomes = await (_tries(api, issue) if issue.tries else _branches(api, issue))
    pins = QueryParams(shown_diffs.pin_of(request))

    async def column(name: str, outcome: Try) -> Column:
        changes = await shown_diffs.read(request, outcome.work, total=True, pin=pins.get(name, ""), name=name)
        return Column(name, outcome, changes)

    columns = await together(*(column(*each) for each in outcomes.items()))
    starts = {
        tuple(share.base_commit for share in each.work.repositories)
        for each in outcomes.values()
        if each.work.repositories
    }
    return await page(
        request,
        "issue-compare.html",
        issue=issue,
        columns=columns,
        pin=urlencode({each.name: each.changes.pin for each in columns}),
        starts_differ=len(starts) > 1,
    )


async def _tries(api: Api, issue: Issue) -> dict[str, Try]:
    return {each.agent: each for each in (await api.call(CompareTriesRequest(issue=issue.id))).tries}


async def _branches(api: Api, issue: Issue) -> dict[str, Try]:
    """Describe each branch as if it were a try. Its cost is that of all the tasks on its line of work."""
    tasks = (await api.call(ListTasksRequest(issue=issue.id, page_size=_COUNTED_TASKS))).tasks
    found = {}
    for branch in branches.comparable(issue)[: takeovers.MOST_TRIES]:
        task = (await api.call(GetTaskRequest(task=branch.work.task_id))).task
        # One line of work has two branches while a task on it is unfinished.
        found[task.id if task.line_id in found else task.line_id] = Try(
            agent=branch.agent,
            task_id=task.id,
            status=task.status,
            summary=task.failure_message or task.output,
            work=task.work,
            check_result=branch.check_result if branch.HasField("check_result") else None,
            usage=budgets.total(each.usage for each in tasks if each.line_id == task.line_id),
            picked=branch.state == branches.RESULT,
        )
    return found
