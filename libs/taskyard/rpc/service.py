"""The life of a service's process: settings, logs, metrics, probes, signals and exit codes."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import grpc
import prometheus_client
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from taskyard.core.errors import FailedPrecondition, InvalidArgument, TaskyardError
from taskyard.rpc import tracing
from taskyard.rpc.channels import SERVER_OPTIONS, split_address
from taskyard.rpc.logs import configure_logging
from taskyard.rpc.settings import ServiceSettings, load_settings

log = structlog.get_logger()

S = TypeVar("S", bound=ServiceSettings)

LIVENESS = "liveness"  # A health check of this name passes as long as the process answers.


@dataclass
class Lifecycle:
    """How a service learns that it should stop, and how it reports that it is ready."""

    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    health: "health.aio.HealthServicer" = field(default_factory=lambda: health.aio.HealthServicer())

    async def set_ready(self, ready: bool) -> None:
        """Set the answer to readiness probes."""
        status = health_pb2.HealthCheckResponse
        await self.health.set("", status.SERVING if ready else status.NOT_SERVING)

    def announce(self, line: str) -> None:
        """Print the one line that a service writes to standard output. It means that start-up is over."""
        gc.freeze()  # What start-up created is never freed, so the garbage collector can skip it.
        gc.set_threshold(10_000)  # Calls create many short-lived objects, so collect less often.
        print(line, flush=True)


def cannot_listen(address: str) -> FailedPrecondition:
    """The error for an address that cannot be bound."""
    return FailedPrecondition(
        f"Cannot listen on {address}: the port is taken, or the host is not this one; choose another.",
        "PORT_TAKEN",
    )


async def _start_probes(address: str, lifecycle: Lifecycle) -> "grpc.aio.Server":
    server = grpc.aio.server(options=SERVER_OPTIONS)
    health_pb2_grpc.add_HealthServicer_to_server(lifecycle.health, server)
    try:
        server.add_insecure_port(address)
    except RuntimeError as error:
        raise cannot_listen(address) from error
    await server.start()
    return server


async def _run(settings: S, serve: Callable[[S, Lifecycle], Awaitable[None]]) -> None:
    lifecycle = Lifecycle()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, lifecycle.stopping.set)
    await lifecycle.set_ready(False)
    await lifecycle.health.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
    if settings.metrics_listen:
        host, port = split_address(settings.metrics_listen)
        try:
            prometheus_client.start_http_server(port, host.strip("[]"))
        except OSError as error:
            raise cannot_listen(settings.metrics_listen) from error
    probes = await _start_probes(settings.health_listen, lifecycle) if settings.health_listen else None
    try:
        await serve(settings, lifecycle)
    finally:
        if probes:
            await probes.stop(None)


def _wants_traces() -> bool:
    def given(name: str) -> str:
        return os.environ.get(f"OTEL_{name}", "").strip().lower()

    if given("SDK_DISABLED") == "true":
        return False
    if exporters := given("TRACES_EXPORTER"):
        return "otlp" in map(str.strip, exporters.split(","))
    return bool(given("EXPORTER_OTLP_ENDPOINT") or given("EXPORTER_OTLP_TRACES_ENDPOINT"))


@contextlib.contextmanager
def _sending_traces(service: str) -> Iterator[None]:
    """Send spans during the block, if OpenTelemetry's variables ask for that."""
    with contextlib.ExitStack() as stack:
        if _wants_traces():
            from taskyard.rpc.otel import OtelTracer

            try:
                tracing.tracer = stack.enter_context(contextlib.closing(OtelTracer(service)))
            except Exception as error:
                # The variables may be meant for another program, so they must not keep a service down.
                log.warning("sending no traces; check the OTEL variables", cause=str(error))
        yield


def run_service(
    name: str, kind: type[S], serve: Callable[[S, Lifecycle], Awaitable[None]], argv: Sequence[str]
) -> int:
    """Read the settings, run `serve` until it returns, and return the process's exit code.

    A `TaskyardError` is printed as one sentence. The code is then 2 for bad settings, and otherwise 1.
    """
    try:
        settings = load_settings(kind, name, argv)
        configure_logging(name, settings.log_format, settings.log_level)
        with _sending_traces(name):
            asyncio.run(_run(settings, serve))
    except TaskyardError as error:
        print(f"{name}: {error.message}", file=sys.stderr)
        return 2 if isinstance(error, InvalidArgument) else 1
    return 0
