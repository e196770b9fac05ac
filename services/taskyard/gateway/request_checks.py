"""What every request passes first: the checks on its Host and its origin, and the protective headers."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from taskyard.core.errors import PermissionDenied
from taskyard.gateway.api.wire import error_response
from taskyard.rpc.channels import is_loopback

HEALTH_PATH = "/healthz"

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def _from_own_page(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and on loopback, and Origin with every POST."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] == "same-origin"
    return headers.get("origin", "").partition("://")[2] == headers["host"]


def _is_forged(method: str, headers: Headers) -> bool:
    """Whether another site may have made a browser send this. No site can make it add a bearer token."""
    if method in ("GET", "HEAD") or "authorization" in headers:
        return False
    return ("cookie" in headers or "origin" in headers) and not _from_own_page(headers)


class RequestChecks:
    """Middleware that refuses foreign hosts and cross-site requests, and adds the protective headers."""

    def __init__(self, app: ASGIApp, hosts: Sequence[str]) -> None:
        self._app = app
        self._hosts = [_bare_host(host) for host in hosts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, send_protected)
        except ClientDisconnect:
            return  # The caller has left, so nobody would read an answer.

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        if scope["path"] == HEALTH_PATH:  # Probes call by IP address, which is no allowed host.
            return None
        headers = Headers(scope=scope)
        host = _bare_host(headers.get("host", ""))
        if not (host and (is_loopback(host) or any(fnmatchcase(host, name) for name in self._hosts))):
            message = f"This gateway does not serve the host {host!r}; add it to TASKYARD_ALLOWED_HOST."
            return error_response(PermissionDenied(message, "FOREIGN_HOST"), 421)
        if _is_forged(scope["method"], headers):
            message = "This request did not come from the console; programs send a bearer token."
            return error_response(PermissionDenied(message, "CROSS_SITE_REQUEST"))
        return None


def _bare_host(authority: str) -> str:
    return re.sub(r":\d+$", "", authority.lower()).strip("[]")
