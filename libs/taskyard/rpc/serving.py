"""A gRPC server with health, reflection, TLS, metrics and our errors."""

import asyncio
import contextlib
import functools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from taskyard.core.errors import TaskyardError, Unavailable
from taskyard.rpc import tracing
from taskyard.rpc.channels import SERVER_OPTIONS, read_pem, split_address
from taskyard.rpc.errors import abort, cut_off
from taskyard.rpc.methods import Method
from taskyard.rpc.metrics import record_call
from taskyard.rpc.service import Lifecycle, cannot_listen
from taskyard.rpc.settings import ServerSettings

log = structlog.get_logger()

Context = grpc.aio.ServicerContext[Any, Any]
# A handler takes the request as bytes, or an iterator of them if the caller streams. It returns the response
# as bytes, or writes a stream of responses to the context and returns None.
Handler = Callable[[Any, Context], Awaitable[bytes | None]]

STOP_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Route:
    """An RPC, and the function that serves it."""

    method: Method
    handle: Handler


def traced(route: Route) -> Route:
    """The route, with a span around its unary calls while tracing is on."""
    if not tracing.tracer or route.method.shape != "unary_unary":
        return route

    async def handle(request: Any, context: Context) -> bytes | None:
        given: Any = context.invocation_metadata() or ()
        parent = tracing.checked(dict(given).get(tracing.TRACEPARENT_KEY, ""))
        with tracing.call(route.method.path, "server", parent):
            return await route.handle(request, context)

    return Route(route.method, handle)


def own_error(method_name: str) -> TaskyardError:
    """Log the exception that is being handled, and return the error that the caller gets in its place."""
    log.exception("call failed", method=method_name)
    return TaskyardError("Taskyard met an error of its own; its log has the details.")


class _Calls:
    """Runs handlers, and keeps track of open streams. A watch never ends by itself, so we end it to stop."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._streams: set[asyncio.Timeout] = set()

    def end_streams(self) -> None:
        """Interrupt each open stream, by making its timeout expire now."""
        for stream in self._streams:
            stream.reschedule(0)

    async def wait_for_streams(self) -> None:
        """Give the handlers of interrupted streams time to clean up."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=STOP_GRACE_SECONDS)

    async def _stream(self, route: Route, request: Any, context: Context) -> bytes | None:
        if task := asyncio.current_task():
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        try:
            async with asyncio.timeout(None) as stream:
                self._streams.add(stream)
                try:
                    return await route.handle(request, context)
                finally:
                    self._streams.discard(stream)
        except TimeoutError:
            raise Unavailable("The service is stopping; call again.") from None

    async def serve(self, route: Route, request: Any, context: Context) -> bytes | None:
        """Run the handler of one call, send its error as a status, and record it in the metrics."""
        began, code = time.perf_counter(), "OK"
        try:
            if route.method.server_streaming:
                return await self._stream(route, request, context)
            return await route.handle(request, context)
        except TaskyardError as error:
            code = error.code
            await abort(context, error)
        except grpc.aio.InternalError:
            # A write failed because the caller left. If that error reached grpcio, it would log a traceback.
            code = "CANCELLED"
            await abort(context, cut_off("Taskyard"))
        except (asyncio.CancelledError, grpc.aio.BaseError):
            code = "CANCELLED"
            raise
        except Exception:
            code = "INTERNAL"
            await abort(context, own_error(route.method.name))
        finally:
            unary = route.method.shape == "unary_unary"
            record_call(route.method.name, code, time.perf_counter() - began if unary else None)


def _bind(server: "grpc.aio.Server", settings: ServerSettings) -> int:
    key, certificate = read_pem(settings.tls_key), read_pem(settings.tls_cert)
    try:
        if not (key and certificate):
            return server.add_insecure_port(settings.listen)
        callers = read_pem(settings.tls_client_ca)
        credentials = grpc.ssl_server_credentials(
            [(key, certificate)], callers, require_client_auth=bool(callers)
        )
        return server.add_secure_port(settings.listen, credentials)
    except RuntimeError as error:
        raise cannot_listen(settings.listen) from error


@contextlib.asynccontextmanager
async def serving(
    routes: Iterable[Route], settings: ServerSettings, lifecycle: Lifecycle
) -> AsyncIterator[str]:
    """Serve `routes` during the `with` block. It yields the address, with the port that was really bound."""
    calls = _Calls()
    services: dict[str, dict[str, Any]] = defaultdict(dict)
    for route in routes:
        make_handler = getattr(grpc, f"{route.method.shape}_rpc_method_handler")
        services[route.method.service][route.method.name] = make_handler(
            functools.partial(calls.serve, route)
        )
    server = grpc.aio.server(options=SERVER_OPTIONS)
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*item) for item in services.items()]
    )
    health_pb2_grpc.add_HealthServicer_to_server(lifecycle.health, server)
    reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    port = _bind(server, settings)
    await server.start()
    try:
        yield f"{split_address(settings.listen)[0]}:{port}"
    finally:
        await lifecycle.set_ready(False)
        calls.end_streams()
        await server.stop(STOP_GRACE_SECONDS)
        await calls.wait_for_streams()
