"""A sandbox's only network: a few ports on its loopback, on which the runtime accepts connections.

The sandbox has no other interface and no name server. So if the runtime stops serving these ports, the tool
has no network at all.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import partial

import structlog

from taskyard.core.hosts import Host
from taskyard.rpc.concurrency import task_group
from taskyard.runtime_agent.sandbox import proxy
from taskyard.runtime_agent.sandbox.dialling import Refused, Streams
from taskyard.runtime_agent.sandbox.isolation import HAS_NAMESPACES

log = structlog.get_logger()

Serve = Callable[[Streams], Awaitable[None]]

LOOPBACK = "127.0.0.1"
_FIRST_PORT = 61080  # above the ports that Linux hands out, and far from those that developers choose
_MOST_CONNECTIONS = 128  # to one port at a time; more wait their turn, so that the runtime keeps its files
_MOST_REFUSALS = 100  # different ones in an attempt's log


class Network:
    """The ports of one attempt's sandbox, and what answers on each."""

    def __init__(self, notice: Callable[[str], None]) -> None:
        """`notice` adds a line to the task's log."""
        self.ports: list[int] = []
        self._notice = notice
        self._noticed: set[str] = set()
        self._inside: dict[tuple[str, int], Serve] = {}
        self._outside: dict[socket.socket, Serve] = {}  # on macOS, which has only the machine's loopback

    @property
    def addresses(self) -> list[tuple[str, int]]:
        """Those on which each program's launcher must listen."""
        return list(self._inside)

    def forward(self, host: Host) -> None:
        """Let the sandbox reach a port of the machine's loopback, at the same address."""
        self.ports.append(host.port)
        if HAS_NAMESPACES:
            self._inside[str(host.address or LOOPBACK), host.port] = partial(proxy.serve_port, host)

    def offer(self, serve: Serve) -> str:
        """Choose a port on which `serve` answers, and return its HOST:PORT."""
        if HAS_NAMESPACES:
            port = next(port for port in range(_FIRST_PORT, 65536) if port not in self.ports)
            self._inside[LOOPBACK, port] = serve
        else:
            self._outside[listener := socket.create_server((LOOPBACK, 0))] = serve
            port = listener.getsockname()[1]
        self.ports.append(port)
        return f"{LOOPBACK}:{port}"

    async def serve(self, listeners: Sequence[socket.socket]) -> None:
        """Answer on the sockets that a launcher opened for `addresses`, until cancelled."""
        await self._serve_all(dict(zip(listeners, self._inside.values(), strict=True)))

    async def serve_outside(self) -> None:
        """Answer on the ports that no launcher opens, until cancelled."""
        await self._serve_all(self._outside)

    async def _serve_all(self, listeners: dict[socket.socket, Serve]) -> None:
        try:
            async with task_group() as group:
                for listener, serve in listeners.items():
                    group.create_task(self._accept(listener, serve))
        finally:
            for listener in listeners:
                listener.close()

    async def _accept(self, listener: socket.socket, serve: Serve) -> None:
        listener.setblocking(False)
        room = asyncio.Semaphore(_MOST_CONNECTIONS)
        async with task_group() as group:
            while await room.acquire():
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:  # such as having no file left, which passes
                    log.warning("a sandbox's connection was not accepted", reason=str(error))
                    room.release()
                    await asyncio.sleep(1)
                else:
                    group.create_task(self._answer(connection, serve)).add_done_callback(
                        lambda _: room.release()
                    )

    async def _answer(self, connection: socket.socket, serve: Serve) -> None:
        try:
            client = await asyncio.open_connection(sock=connection)
            with closing(client[1]):
                await serve(client)
        except Refused as refusal:
            self._tell_once(str(refusal))
        except (OSError, EOFError):
            pass  # Either side may hang up at any time.
        except Exception:  # One connection must not end the attempt.
            log.exception("a sandbox's connection failed")

    def _tell_once(self, sentence: str) -> None:
        if sentence not in self._noticed and len(self._noticed) < _MOST_REFUSALS:
            self._noticed.add(sentence)
            self._notice(sentence)
