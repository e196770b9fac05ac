"""Starting one program in a sandbox: the runtime's end of what `launcher.py` describes."""

import asyncio
import marshal
import os
import socket
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from taskyard.core.limits import KIB
from taskyard.rpc.concurrency import first_to_end
from taskyard.runtime_agent.sandbox.errors import SandboxError
from taskyard.runtime_agent.sandbox.isolation import HAS_NAMESPACES, Isolation
from taskyard.runtime_agent.sandbox.view import Access, View
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.process import Process
from taskyard.runtime_agent.system.processes import Spawn

_LAUNCHER = Path(__file__).with_name("launcher.py").read_bytes()
# The keeper sends SIGTERM to all its descendants. If bubblewrap ended on that, it would take the program with
# it at once, before the program had saved its session.
_IGNORING_SIGTERM = ("/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh")
_MOST_SOCKETS = 253  # that Linux passes in one message
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # on macOS


@dataclass(frozen=True)
class Orders:
    """What the launcher is to do."""

    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    listen: Sequence[tuple[str, int]]  # the addresses to open on the sandbox's loopback
    inodes: Mapping[str, int]  # what it must find at the paths that the agent was granted
    max_processes: int


@dataclass(frozen=True)
class Started:
    """A program that runs in a sandbox."""

    process: Process
    pid: int  # as it is known outside the sandbox
    listeners: list[socket.socket]  # in the order of `Orders.listen`


async def start(
    spawn: Spawn,
    isolation: Isolation,
    account: Account,
    orders: Orders,
    view: View,
    tmp: Path,
    ports: Sequence[int],
) -> Started:
    """Start a program. OSError if it cannot be started, and SandboxError if the sandbox cannot be made."""
    with _meeting_place(account) as (launcher, address, server):
        view = view.with_paths(Access.READ, [launcher.parent])
        confined = isolation.command(view, Path("/"), tmp=tmp, ports=ports, socket=address)
        argv = [*_IGNORING_SIGTERM, *confined, isolation.python, "-I", "-S", str(launcher), str(address)]
        process = await spawn(argv, Path("/"), {})
        connection = await first_to_end(_accept(server), _ending(process))
    if connection:
        with connection, suppress(ConnectionError):
            return await _instruct(connection, orders, process)
    await process.wait()
    said = (await process.stderr.read(4 * KIB)).decode(errors="replace").strip().rpartition("\n")[2]
    raise SandboxError(f"The sandbox could not be made: {said.rstrip('.') or 'its launcher was killed'}.")


@contextmanager
def _meeting_place(account: Account) -> Iterator[tuple[Path, Path, socket.socket]]:
    """A copy of the launcher, and the path and server of its socket. They are gone once it has connected."""
    # The data folder's path may be too long for a Unix socket.
    with (
        tempfile.TemporaryDirectory(prefix="taskyard-", dir=os.path.realpath("/tmp")) as name,
        socket.socket(socket.AF_UNIX) as server,
    ):
        launcher, address = Path(name, "launcher.py"), Path(name, "socket")
        launcher.write_bytes(_LAUNCHER)
        server.bind(str(address))
        for path in (launcher, address):
            path.chmod(0o600)
            account.give(path)
        Path(name).chmod(0o711)
        server.listen(1)
        server.setblocking(False)
        yield launcher, address, server


async def _accept(server: socket.socket) -> socket.socket | None:
    return (await asyncio.get_running_loop().sock_accept(server))[0]


async def _ending(process: Process) -> socket.socket | None:
    await process.wait()
    return None


async def _instruct(connection: socket.socket, orders: Orders, process: Process) -> Started:
    loop = asyncio.get_running_loop()
    pid = _peer(connection)
    await loop.sock_sendall(connection, marshal.dumps(asdict(orders), 4))
    connection.shutdown(socket.SHUT_WR)
    await _readable(connection)
    answer, files, _, _ = socket.recv_fds(connection, 1, _MOST_SOCKETS)
    listeners = [socket.socket(fileno=file) for file in files]
    try:
        if not answer:
            raise ConnectionResetError
        if failure := await loop.sock_recv(connection, 16):  # a start that succeeds closes the connection
            raise OSError(int(failure), f"{os.strerror(int(failure))} in the sandbox", orders.argv[0])
    except BaseException:
        for listener in listeners:
            listener.close()
        raise
    return Started(process, pid, listeners)


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)


def _peer(connection: socket.socket) -> int:
    if not HAS_NAMESPACES:
        return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    return int(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
