"""Puts the calls that a request causes into the trace that its `traceparent` header names."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from taskyard.rpc import tracing


class TraceContext:
    """ASGI middleware. A request gets no span of its own, since its path can hold a webhook's secret."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with tracing.under(tracing.checked(Headers(scope=scope).get(tracing.TRACEPARENT_KEY, ""))):
            await self._app(scope, receive, send)
