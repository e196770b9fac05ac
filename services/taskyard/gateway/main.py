"""The gateway's process: the socket, TLS, and a clean stop."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Iterator, Sequence

import uvicorn

from taskyard.core.errors import InvalidArgument
from taskyard.gateway.app import make_app
from taskyard.gateway.settings import GatewaySettings
from taskyard.gateway.upstream import Scheduler
from taskyard.rpc.channels import split_address
from taskyard.rpc.service import Lifecycle, cannot_listen, run_service

STOP_GRACE_SECONDS = 2
# Longer than proxies keep an idle connection, so that none reuses one as we close it.
IDLE_SECONDS = 75


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `run_service` handles the signals, so uvicorn must not.


def _bind(address: str) -> socket.socket:
    host, port = split_address(address)
    try:
        family, kind, protocol, _, place = socket.getaddrinfo(
            host.strip("[]"), port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.create_server(place[:2], family=family, dualstack_ipv6=host == "[::]")
    except OSError as error:
        raise cannot_listen(address) from error
    # asyncio sends small writes at once only on sockets that say that they are TCP.
    return socket.socket(family, kind, protocol, bound.detach())


def _configure(settings: GatewaySettings, scheduler: Scheduler, stopping: asyncio.Event) -> uvicorn.Config:
    config = uvicorn.Config(
        make_app(settings, scheduler, stopping),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # It would show webhooks' secrets, which are in their paths.
        server_header=False,
        forwarded_allow_ips=settings.trusted_proxy,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=STOP_GRACE_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        ssl_ca_certs=settings.tls_client_ca,
        ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
    )
    try:
        config.load()
    except OSError as error:
        raise InvalidArgument(
            f"Cannot use TASKYARD_TLS_CERT, TASKYARD_TLS_KEY or TASKYARD_TLS_CLIENT_CA: {error.strerror}."
        ) from error
    return config


async def serve(settings: GatewaySettings, lifecycle: Lifecycle) -> None:
    """Serve HTTP until the process is told to stop."""
    async with settings.endpoint(settings.server).aio_channel(relaying=True) as channel:
        server = _Server(_configure(settings, Scheduler(channel, settings.server), lifecycle.stopping))
        listener = _bind(settings.listen)
        address = f"{split_address(settings.listen)[0]}:{listener.getsockname()[1]}"
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(server.serve([listener]))
            await lifecycle.set_ready(True)
            lifecycle.announce(f"listening on {address}")
            await lifecycle.stopping.wait()
            await lifecycle.set_ready(False)
            server.should_exit = True


def main(argv: Sequence[str]) -> int:
    """Run the gateway with these arguments, and return its exit code."""
    return run_service("gateway", GatewaySettings, serve, argv)
