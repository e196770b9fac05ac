"""Signing in and out, and an operator's choice of workspace."""

from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from taskyard.core.errors import PermissionDenied
from taskyard.gateway.api.wire import SMALL_BODY_BYTES, read_body
from taskyard.gateway.console.page import draw, page
from taskyard.gateway.credentials import Credentials, credentials_of, remember
from taskyard.gateway.upstream import Api
from taskyard.v1 import token_pb2
from taskyard.v1.workspace_pb2 import ListWorkspacesRequest

_PEOPLE = (token_pb2.TOKEN_KIND_OPERATOR, token_pb2.TOKEN_KIND_MEMBER, token_pb2.TOKEN_KIND_VIEWER)


async def form(request: Request) -> Response:
    """The sign-in form."""
    return draw(request, "login.html")


async def sign_in(request: Request) -> Response:
    """Check the form's `token` and keep it in a cookie. With `workspace` alone, move to that one."""
    fields = dict(parse_qsl((await read_body(request, SMALL_BODY_BYTES)).decode(errors="replace")))
    token = fields.get("token", credentials_of(request).token).strip()
    credentials = Credentials(token, fields.get("workspace", ""))
    if (await Api(request, credentials).call(token_pb2.GetCallerRequest())).kind not in _PEOPLE:
        raise PermissionDenied("This token is a machine's; sign in with a member's or a viewer's.")
    response = Response(status_code=204) if "token" in fields else RedirectResponse("/", 303)
    remember(request, response, credentials)
    return response


async def sign_out(request: Request) -> Response:
    """Clear the cookie, and go to the sign-in form."""
    response = RedirectResponse("/login", 303)
    remember(request, response, Credentials())
    return response


async def workspaces(request: Request) -> Response:
    """The list from which an operator picks a workspace."""
    return await page(request, "workspaces.html", workspaces=Api(request).all(ListWorkspacesRequest()))
