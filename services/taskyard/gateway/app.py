"""Puts the routes together, and turns their errors into JSON or a page."""

import asyncio
import importlib

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from taskyard.core.errors import NotFound, TaskyardError
from taskyard.gateway import api, console
from taskyard.gateway.api.floods import FloodLimiter
from taskyard.gateway.api.wire import error_response
from taskyard.gateway.console.page import error_page
from taskyard.gateway.request_checks import HEALTH_PATH, RequestChecks
from taskyard.gateway.settings import GatewaySettings
from taskyard.gateway.trace_context import TraceContext
from taskyard.gateway.upstream import Scheduler
from taskyard.rpc import tracing
from taskyard.rpc.channels import split_address


async def _health(_: Request) -> Response:
    return PlainTextResponse("ok\n")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code != 404:
        refusal = TaskyardError(f"{error.detail}.", error.detail.upper().replace(" ", "_"))
        response = error_response(refusal, error.status_code)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, HTTPException):
        error = NotFound("There is nothing at this address.", "NO_SUCH_ROUTE")
    if not isinstance(error, TaskyardError):
        error = TaskyardError("The gateway met an error of its own; its log has the details.")
    wants_page = request.method in ("GET", "HEAD") and not request.url.path.startswith("/api/")
    return error_page(request, error) if wants_page else error_response(error)


def make_app(settings: GatewaySettings, scheduler: Scheduler, stopping: asyncio.Event) -> Starlette:
    """The ASGI application: the API, the console and the health route. Streams end with `stopping`."""
    app = Starlette(
        routes=[Route(HEALTH_PATH, _health), *api.ROUTES, *console.ROUTES],
        middleware=[
            Middleware(RequestChecks, hosts=[split_address(settings.listen)[0], *settings.allowed_host])
        ],
        exception_handlers=dict.fromkeys((TaskyardError, HTTPException, Exception), _explain),
    )
    if tracing.tracer:
        app.add_middleware(TraceContext)
    app.router.redirect_slashes = False  # Behind a proxy, we do not know our own address.
    app.state.scheduler = scheduler
    app.state.stopping = stopping
    app.state.floods = FloodLimiter("deliveries")
    app.state.failed_sign_ins = FloodLimiter("sign-ins")
    app.state.settings = settings
    app.state.identity_provider = None
    if settings.oidc_issuer:  # Its libraries are slow to load, so a gateway without a provider does not.
        provider = importlib.import_module("taskyard.gateway.identity_provider").IdentityProvider
        app.state.identity_provider = provider(settings)
    return app
