"""The two routes of signing in through an identity provider.

What a sign-in must remember between them stays in a short-lived cookie, so any replica can finish it.
"""

import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from taskyard.core import enums
from taskyard.core.errors import NotFound, TaskyardError, Unauthenticated, Unavailable
from taskyard.gateway.api.floods import address_of
from taskyard.gateway.api.wire import http_status
from taskyard.gateway.console.page import draw
from taskyard.gateway.credentials import Credentials, cookie_name, is_https, remember
from taskyard.gateway.upstream import Api
from taskyard.v1.person_pb2 import Role
from taskyard.v1.session_pb2 import SignInRequest

if TYPE_CHECKING:
    from taskyard.gateway.identity_provider import Identity, IdentityProvider

CALLBACK_PATH = "/login/callback"
_PENDING_SECONDS = 600
# A path of ours. Browsers read `//host` and `/\host` as another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,1000}")


def _provider(request: Request) -> "IdentityProvider":
    provider: IdentityProvider | None = request.app.state.identity_provider
    if not provider:
        raise NotFound("This gateway has no identity provider; use a link or a token.", "NO_SUCH_ROUTE")
    return provider


def _redirect_uri(request: Request) -> str:
    return f"{request.app.state.settings.console_url or request.base_url}".rstrip("/") + CALLBACK_PATH


def _pending_cookie(request: Request) -> str:
    return f"{cookie_name(request)}-sign-in"


def _refused(request: Request, error: TaskyardError) -> Response:
    response = draw(request, "login.html", http_status(error), problem=error.message)
    if error.retry_after:
        response.headers["retry-after"] = str(round(error.retry_after))
    return response


async def begin(request: Request) -> Response:
    """Send the browser to the identity provider."""
    try:
        url, kept = await _provider(request).begin(_redirect_uri(request))
    except TaskyardError as error:
        return _refused(request, error)
    response = RedirectResponse(url, 303)
    response.set_cookie(
        _pending_cookie(request),
        urlencode(kept | {"next": request.query_params.get("next", "")[:1000]}),
        max_age=_PENDING_SECONDS,
        path=CALLBACK_PATH,
        httponly=True,
        samesite="lax",
        secure=is_https(request),
    )
    return response


async def finish(request: Request) -> Response:
    """Start the session of a browser that the provider has sent back, or say why not."""
    kept = dict(parse_qsl(request.cookies.get(_pending_cookie(request), "")))
    try:
        with request.app.state.failed_sign_ins.admit(address_of(request)):
            identity = await _provider(request).finish(_redirect_uri(request), request.query_params, kept)
        session = await _start_session(request, identity)
    except TaskyardError as error:
        response = _refused(request, error)
    else:
        response = RedirectResponse(kept["next"] if _OWN_PATH.fullmatch(kept.get("next", "")) else "/", 303)
        remember(request, response, Credentials(session))
    response.delete_cookie(_pending_cookie(request), path=CALLBACK_PATH)
    return response


async def _start_session(request: Request, identity: "Identity") -> str:
    settings = request.app.state.settings
    vouched = SignInRequest(identity=identity.issuer_and_subject, email=identity.email)
    vouched.role = Role.ValueType(enums.number(Role.DESCRIPTOR, settings.oidc_role))
    try:
        return str((await Api(request, Credentials(settings.sign_in_token)).call(vouched)).session.secret)
    except Unauthenticated as error:
        raise Unavailable("This gateway's TASKYARD_SIGN_IN_TOKEN no longer works; tell an admin.") from error
