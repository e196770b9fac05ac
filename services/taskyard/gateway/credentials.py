"""Where a request carries its secret: a token in the Authorization header, or a session in the cookie."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import Response

from taskyard.rpc.auth import TOKEN_KEY, WORKSPACE_KEY, read_metadata, read_person

SIGN_IN_SECONDS = 30 * 86400


@dataclass(frozen=True, repr=False)
class Credentials:
    """A caller's token, and the workspace that it asks for."""

    token: str = ""
    workspace: str = ""
    person: str = ""  # For whom an integration acts.


def cookie_name(request: Request) -> str:
    """The name of the console's cookie."""
    # Browsers share cookies among a host's ports, and a host may run several gateways.
    port = request.headers["host"].rpartition(":")[2]
    return f"taskyard-{port}" if port.isdecimal() else "taskyard"


def _tab_cookie(request: Request) -> str:
    """The cookie in which an operator's tab names its workspace, just before it follows a link."""
    return f"{cookie_name(request)}-workspace"


def credentials_of(request: Request) -> Credentials:
    """Read the credentials from the Authorization header, or else from the console's cookie."""
    if TOKEN_KEY in request.headers:
        return Credentials(*read_metadata(request.headers.items()), read_person(request.headers.items()))
    cookie = dict(parse_qsl(request.cookies.get(cookie_name(request), "")))
    # The workspace of the tab that asks comes before the one that this browser opened last.
    workspace = (
        request.headers.get(WORKSPACE_KEY)
        or request.query_params.get("workspace")
        or request.cookies.get(_tab_cookie(request))
        or cookie.get("workspace", "")
    )
    return Credentials(cookie.get("token", ""), workspace)


def is_https(request: Request) -> bool:
    """Whether the browser uses HTTPS. Behind a proxy that ends TLS, the request's own URL does not tell."""
    own = request.app.state.settings.console_url or request.url
    return request.headers.get("origin", str(own)).startswith("https:")


def remember(request: Request, response: Response, credentials: Credentials) -> None:
    """Keep a session in the browser, so that any replica can serve it. An empty one signs out."""
    response.set_cookie(
        cookie_name(request),
        urlencode({"token": credentials.token, "workspace": credentials.workspace}),
        max_age=SIGN_IN_SECONDS if credentials.token else 0,
        httponly=True,
        samesite="lax",
        secure=is_https(request),
    )
    if _tab_cookie(request) in request.cookies:
        response.delete_cookie(_tab_cookie(request))
