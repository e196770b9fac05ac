"""Running programs under the guard: the runtime's end of what `guard/__init__.py` describes."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import structlog

from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.lease import Lease

log = structlog.get_logger()


class Interrupted(Exception):
    """The attempt was stopped before its work was done."""


class GuardFailed(Exception):
    """No fault of the program's, and so no OSError, which would be taken for a missing tool."""


class GuardClient:
    """The guard process, and with it every keeper, holds `lock` until its programs are gone."""

    def __init__(self, lock: int) -> None:
        self._lock = lock
        self._start()

    def _start(self) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "taskyard.runtime_agent.guard"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=[self._lock],
                start_new_session=True,  # out of reach of what is sent to the runtime's group
            )

    def request_keeper(self, files: Sequence[int]) -> None:
        if self._process.poll() is not None:  # its keepers work on without it
            log.warning("the guard died; starting another", code=self._process.returncode)
            self._requests.close()
            self._start()
        socket.send_fds(self._requests, [b"k"], files)

    def close(self) -> None:
        self._requests.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)


class Process:
    """One program and all that it starts."""

    stdin: asyncio.StreamWriter

    def __init__(self, leash: socket.socket) -> None:
        self.stdout, self.stderr = asyncio.StreamReader(), asyncio.StreamReader()
        # No transport: that would stop reading, and so lose the exit code, when an order came too late.
        self._leash = leash
        self._leash.setblocking(False)
        self._orders: asyncio.Queue[bytes] = asyncio.Queue()
        self._pipes: list[asyncio.BaseTransport] = []
        self._news: dict[str, Any] = {}
        self._answered, self._exited, self._gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._stopped_for_attempt: bool | None = None
        self._listener = asyncio.create_task(self._listen())

    @property
    def interrupted(self) -> bool:
        """Whether the attempt's stop ended it, whatever code it then exited with."""
        return bool(self._stopped_for_attempt and self._news.get("stopped", True))

    @property
    def gone(self) -> bool:
        return self._gone.is_set()

    async def wait(self) -> int:
        await self._exited.wait()
        if self.interrupted:
            await self._gone.wait()
            raise Interrupted
        return int(self._news.get("exit", -signal.SIGKILL))

    async def stop(self) -> None:
        self.ask_to_stop(for_attempt=False)
        await self._gone.wait()

    def ask_to_stop(self, for_attempt: bool) -> None:
        if self._stopped_for_attempt is None:
            self._stopped_for_attempt = for_attempt
            self.order(stop=True)

    def order(self, **orders: object) -> None:
        if not self.gone:
            self._orders.put_nowait(json.dumps(orders).encode() + b"\n")

    async def connect(self, stdin: int, stdout: int, stderr: int) -> None:
        loop = asyncio.get_running_loop()
        files = [os.fdopen(stdin, "wb", 0), os.fdopen(stdout, "rb", 0), os.fdopen(stderr, "rb", 0)]
        flow = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        writing, _ = await loop.connect_write_pipe(lambda: flow, files[0])
        self.stdin = asyncio.StreamWriter(writing, flow, None, loop)
        self._pipes.append(writing)
        for reader, file in zip((self.stdout, self.stderr), files[1:], strict=True):
            protocol = asyncio.StreamReaderProtocol(reader)
            reading, _ = await loop.connect_read_pipe(lambda: protocol, file)  # noqa: B023
            self._pipes.append(reading)

    async def started(self) -> None:
        await self._answered.wait()
        if "errno" in self._news:
            raise OSError(self._news["errno"], os.strerror(self._news["errno"]), self._news["filename"])
        if self.interrupted and "started" not in self._news:
            raise Interrupted
        if "started" not in self._news:
            raise GuardFailed("its guard could not start another process")

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()

    async def _send_orders(self) -> None:
        with contextlib.suppress(OSError):  # listening tells that the keeper has ended
            while True:
                await asyncio.get_running_loop().sock_sendall(self._leash, await self._orders.get())

    async def _listen(self) -> None:
        sending, unread = asyncio.create_task(self._send_orders()), b""
        try:
            with contextlib.suppress(ConnectionError):
                while data := await asyncio.get_running_loop().sock_recv(self._leash, 4096):
                    *lines, unread = (unread + data).split(b"\n")
                    for line in lines:
                        self._news.update(json.loads(line))
                        self._answered.set()
                    if "exit" in self._news:
                        self._exited.set()
        finally:
            sending.cancel()
            await asyncio.wait([sending])
            self._leash.close()
            for event in (self._answered, self._exited, self._gone):
                event.set()


class Processes:
    """The programs that run under one lease, and are stopped together."""

    def __init__(self, guard: GuardClient, account: Account, lease: Lease) -> None:
        self._guard = guard
        self._account = account
        self._lease = lease
        self._all: list[Process] = []
        self._stopping = False

    @property
    def interrupted(self) -> bool:
        return any(process.interrupted for process in self._all)

    async def spawn(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Process:
        """Start a program as soon as the lease allows. OSError if it cannot start."""
        ours, theirs = socket.socketpair()
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
        with theirs, contextlib.ExitStack() as handed_over:
            for stream in (stdin, stdout, stderr):
                handed_over.callback(os.close, stream)
                self._account.give(stream)  # or it could not open /dev/stderr
            process = Process(ours)
            process.order(
                argv=list(argv),
                cwd=str(cwd),
                env=dict(env),
                account=self._account.spawn_options,
                lease=self._lease.deadline,
            )
            self._all.append(process)
            await process.connect(to_stdin, from_stdout, from_stderr)
            if self._stopping:
                process.ask_to_stop(for_attempt=True)
                raise Interrupted
            self._guard.request_keeper([theirs.fileno(), stdin, stdout, stderr])
        await process.started()
        return process

    def pass_on_lease(self) -> None:
        for process in self._all:
            process.order(lease=self._lease.deadline)

    async def stop(self) -> None:
        """End them all, and start no more."""
        self._stopping = True
        for process in self._all:
            process.ask_to_stop(for_attempt=True)
        for process in self._all:
            await process.stop()

    async def close(self) -> None:
        await self.stop()
        for process in self._all:
            process.close()
