"""Draws a template inside the console's frame."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from taskyard.core import access, branches, issues, limits, messages
from taskyard.core.errors import TaskyardError, Unauthenticated
from taskyard.core.standings import NEXT_UP
from taskyard.gateway.api.wire import http_status, to_json
from taskyard.gateway.console import (
    assets,
    diff_rows,
    diffs,
    formats,
    markup,
    refusals,
    remedies,
    timelines,
)
from taskyard.gateway.console.forms import model
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.inbox_pb2 import ListInboxItemsRequest
from taskyard.v1.token_pb2 import GetCallerRequest

PAGE_SIZE = 100


@jinja2.pass_context
def _here(context: jinja2.runtime.Context, **changes: object) -> str:
    """This page's address, with some parameters changed. An empty one is dropped."""
    request: Request = context["request"]
    query = {name: value for name, value in {**request.query_params, **changes}.items() if value}
    return f"?{urlencode(query)}"


@jinja2.pass_context
def _why_refused(context: jinja2.runtime.Context, rpc: str, fields: refusals.Fields) -> str:
    """Why a call on the page's issue would be refused, going by the records that the page has read."""
    if not context.get("issue"):
        return ""
    known = {name: context[name] for name in ("me", "issue", "steps", "agents", "people") if name in context}
    listed = getattr(context.get("tasks"), "tasks", ())
    return refusals.why_refused(refusals.Situation(**known, tasks=listed), rpc.rpartition("/")[2], fields)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("taskyard.gateway.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    assets=assets,
    here=_here,
    next_up=NEXT_UP,
    why_refused=_why_refused,
    attachment_limit=limits.ATTACHMENT_BYTES,
)
_TEMPLATES.tests.update(formats.TESTS)
_TEMPLATES.filters.update(
    formats.FILTERS,
    markdown=markup.markdown,
    visible=markup.visible,
    blocks=diff_rows.blocks,
    tree=diffs.tree,
    timeline=timelines.timeline,
    progress=messages.progress,
    has_changes=formats.has_changes,
    unmerged=branches.unmerged,
    left_out=branches.left_out,
    comparable=branches.comparable,
    awaits_pick=issues.awaits_pick,
    control_of=model.control_of,
    count_set=model.count_set,
    may_change_token=access.may_change_token,
    # With its defaults, as the Connect routes give it, so that a script can compare it with a later answer.
    as_json=lambda record: to_json(record, camel_case=True),
    may_call=lambda me, rpc: access.may_call(me.kind, rpc.rpartition("/")[2]),
    button_for=remedies.button_for,
    review_page=remedies.review_page,
    page_of_entry=remedies.page_of_entry,
)


def draw(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    """Render a template with these values alone, making no call."""
    return HTMLResponse(_TEMPLATES.get_template(template).render(request=request, **values), status)


async def page(request: Request, template: str, /, **values: Any) -> Response:
    """Render a page for a signed-in caller. Any value that is awaitable is awaited first, all at once."""
    api = Api(request)
    values["me"] = api.call(GetCallerRequest())
    values["unread"] = api.call(ListInboxItemsRequest(unread_only=True, page_size=1))
    calls: dict[str, Awaitable[Any]] = {
        name: call for name, call in values.items() if inspect.isawaitable(call)
    }
    values.update(zip(calls, await together(*calls.values()), strict=True))
    values["can_write"] = access.may_call(values["me"].kind, "ApproveIssue")
    # Markdown and highlighting take long enough to hold up other callers' streams.
    return await asyncio.to_thread(draw, request, template, **values)


def page_token(request: Request) -> str:
    """Which page of a list the address asks for; empty for the first."""
    return request.query_params.get("page", "")


def error_page(request: Request, error: TaskyardError) -> Response:
    """A page that explains the error, or for a missing sign-in a redirect to the form."""
    if isinstance(error, Unauthenticated):
        address = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse("/login" if address == "/" else f"/login?{urlencode({'next': address})}", 303)
    return draw(request, "error.html", http_status(error), error=error)
