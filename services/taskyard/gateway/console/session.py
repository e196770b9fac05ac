"""Signing in and out, approving a terminal's login, and an operator's choice of workspace."""

import contextlib
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from taskyard.core import access
from taskyard.core.errors import PermissionDenied, Unauthenticated
from taskyard.gateway.api.floods import address_of
from taskyard.gateway.api.wire import SMALL_BODY_BYTES, read_body
from taskyard.gateway.console.page import draw, page
from taskyard.gateway.credentials import Credentials, credentials_of, remember
from taskyard.gateway.upstream import Api
from taskyard.v1.session_pb2 import CreateSessionRequest, EndSessionsRequest, UseSignInLinkRequest
from taskyard.v1.token_pb2 import GetCallerRequest
from taskyard.v1.workspace_pb2 import ListWorkspacesRequest


async def form(request: Request) -> Response:
    """The sign-in form."""
    return draw(request, "login.html", problem="")


async def sign_in(request: Request) -> Response:
    """Trade the form's token or link for a session's cookie. With `workspace` alone, move to that one.

    An empty `workspace` leads to the list of them, which is the way out of one that has been deleted.
    """
    fields = dict(parse_qsl((await read_body(request, SMALL_BODY_BYTES)).decode(errors="replace")))
    response: Response
    if "token" in fields:
        given = Credentials(fields["token"].strip(), fields.get("workspace", ""))
        with request.app.state.failed_sign_ins.admit(address_of(request)):
            credentials = Credentials(await _start_session(request, given), given.workspace)
        response = Response(status_code=204)
    else:
        credentials = Credentials(credentials_of(request).token, fields.get("workspace", ""))
        await Api(request, credentials).call(GetCallerRequest())
        response = RedirectResponse("/" if credentials.workspace else "/workspaces", 303)
    remember(request, response, credentials)
    return response


async def _start_session(request: Request, given: Credentials) -> str:
    if given.token.startswith(access.LINK_PREFIX):
        answer = await request.app.state.scheduler.call(
            UseSignInLinkRequest(secret=given.token), Credentials()
        )
        return str(answer.session.secret)
    try:
        return str((await Api(request, given).call(CreateSessionRequest())).session.secret)
    except PermissionDenied as error:
        raise PermissionDenied("This token is a machine's; sign in with a member's or a viewer's.") from error


async def sign_out(request: Request) -> Response:
    """End the session, clear the cookie, and go to the sign-in form."""
    with contextlib.suppress(Unauthenticated):  # It has ended already.
        await Api(request, Credentials(credentials_of(request).token)).call(EndSessionsRequest())
    response = RedirectResponse("/login", 303)
    remember(request, response, Credentials())
    return response


async def terminal(request: Request) -> Response:
    """The page on which a person approves the `taskyard login` that waits in their terminal."""
    query = request.query_params
    return await page(
        request,
        "login-terminal.html",
        key=query.get("key", ""),
        machine=query.get("machine", ""),
        is_approved="approved" in query,
    )


async def workspaces(request: Request) -> Response:
    """The list from which an operator picks a workspace."""
    return await page(request, "workspaces.html", workspaces=Api(request).all(ListWorkspacesRequest()))
