"""The graph of the issues that wait for each other, around one of them."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.formats import label, state, tone
from taskyard.gateway.console.page import page
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.issue_pb2 import GetIssueRequest, Issue

# Each issue in the graph takes a call.
MOST_ISSUES = 60


async def graph(request: Request) -> Response:
    """The issues that are linked with one, directly or through others. The nearest are read first."""
    api = Api(request)
    issue = (await api.call(GetIssueRequest(**request.path_params))).issue
    found, seen, ring = [issue], {issue.number}, [issue]
    while ring:
        numbers = sorted({number for each in ring for number in _neighbours(each)} - seen)
        seen.update(numbers)
        wanted = numbers[: MOST_ISSUES - len(found)]
        answers = await together(*(api.find(GetIssueRequest(issue=str(number))) for number in wanted))
        ring = [answer.issue for answer in answers if answer]
        found += ring
    return await page(
        request,
        "issue-graph.html",
        issue=issue,
        graph=[_node(each) for each in sorted(found, key=lambda each: each.number)],
        is_cut=len(seen) > MOST_ISSUES,
    )


def _neighbours(issue: Issue) -> set[int]:
    listed = (each.number for each in (*issue.dependents, *issue.sub_issues))
    return {*issue.after, *listed, issue.parent} - {0}


def _node(issue: Issue) -> dict[str, object]:
    """An issue as `step-graph.js` draws it. A parent waits for its sub-issues as it does for its blockers."""
    needs = dict.fromkeys([*issue.after, *(each.number for each in issue.sub_issues)])
    status = "blocked" if issue.waiting_for else state(issue)
    return {
        "id": f"#{issue.number}",
        "name": f"#{issue.number} {issue.title}",
        "address": f"/issues/{issue.number}",
        "needs": [f"#{number}" for number in needs],
        "tone": tone(status),
        "caption": label(status) + (f" · part of #{issue.parent}" if issue.parent else ""),
    }
