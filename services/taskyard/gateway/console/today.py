"""Today, the first page: what `taskyard status` says, with the button that deals with each line."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from taskyard.core.remedies import Remedy
from taskyard.gateway.console import board, first_run
from taskyard.gateway.console.page import page
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.inbox_pb2 import GetInboxItemRequest, InboxItem
from taskyard.v1.status_pb2 import GetStatusRequest, GetStatusResponse

SECTIONS = {
    "needs_you": "Needs you",
    "ready_to_merge": "Ready to merge",
    "failed": "Failed",
    "running": "Running",
    "waiting": "Waiting",
}
ROWS = 10
MOST_ROWS = 200


async def show(request: Request) -> Response:
    """The first rows of each section, or with `?all=SECTION` as many of that one as the store gives."""
    api, query = Api(request), request.query_params
    if any(name in query for name in board.PARAMETERS):  # In release 0.1.0 this address was the board's.
        return RedirectResponse(f"/board?{request.url.query}", 303)
    opened = query.get("all", "")
    status = await api.call(GetStatusRequest(limit=MOST_ROWS if opened in SECTIONS else ROWS))
    for name in SECTIONS.keys() - {opened}:
        del getattr(status, name).entries[ROWS:]
    return await page(
        request,
        "today.html",
        status=status,
        sections=SECTIONS,
        opened=opened,
        has_finished_an_issue=first_run.is_over(api),
        questions=_questions(api, status),
    )


async def _questions(api: Api, status: GetStatusResponse) -> dict[str, InboxItem]:
    """The inbox item of each question that is shown, by the name that its remedy gives it."""
    actions = (entry.standing.action for name in SECTIONS for entry in getattr(status, name).entries)
    names = [action.arguments["item"] for action in actions if Remedy.of(action) is Remedy.ANSWER]
    answers = await together(*(api.find(GetInboxItemRequest(item=name)) for name in names))
    return {name: answer.item for name, answer in zip(names, answers, strict=True) if answer}
