"""Running programs under the guard: the runtime's end of what `guard/__init__.py` describes."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import structlog

from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.lease import FOREVER, Lease, now
from taskyard.runtime_agent.system.process import Interrupted, Overdue, Process

log = structlog.get_logger()

_current: ContextVar["Processes"] = ContextVar("processes")


Spawn = Callable[[Sequence[str], Path, Mapping[str, str]], Awaitable[Process]]


class Confinement(Protocol):
    """A sandbox, as far as starting programs in it goes."""

    async def start(self, spawn: Spawn, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Process:
        """Start a program in the sandbox. `spawn` starts one outside."""

    def show(self, scratch: Path) -> None:
        """Let later programs write in this folder."""


class LastCommand(NamedTuple):
    """What the guard runs if the runtime dies, once all its programs are gone."""

    argv: Sequence[str]
    stdin: bytes  # This must fit in a pipe.


class GuardClient:
    """Starts the guard process, and asks it for keepers.

    The guard and every keeper inherit `lock`, and so hold it until their programs are gone.
    """

    def __init__(self, lock: int | None = None, last_command: LastCommand | None = None) -> None:
        self._inherited = [] if lock is None else [lock]
        self._last_input, writing = os.pipe()
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(last_command.stdin if last_command else b"")
        # Only this first guard gets the command, since a later one would not know the first one's keepers.
        self._start([str(self._last_input), *last_command.argv] if last_command else [])

    def request_keeper(self, files: Sequence[int]) -> None:
        """Hand over a keeper's two pipes, and its program's standard input, output and error."""
        if self._process.poll() is not None:  # The keepers of a dead guard work on without it.
            log.warning("the guard died; starting another", code=self._process.returncode)
            self._requests.close()
            self._start([])
        socket.send_fds(self._requests, [b"k"], files)

    def close(self) -> None:
        """Let the guard exit, which it does once its keepers have. It then runs no last command."""
        with os.fdopen(self._last_input, "rb") as pipe:
            pipe.read()
        self._requests.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def _start(self, arguments: Sequence[str]) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "taskyard.runtime_agent.guard", *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=[*self._inherited, self._last_input],
                start_new_session=True,  # A signal to the runtime's process group must not reach it.
            )


class Processes:
    """The programs that run under one lease, and are stopped together.

    With `idle_seconds`, a program is ended once it has used neither processor nor disk for that long.
    """

    def __init__(self, guard: GuardClient, account: Account, lease: Lease, idle_seconds: float = 0) -> None:
        self.confinement: Confinement | None = None  # Once it is set, `spawn` starts programs in it.
        self._guard = guard
        self._account = account
        self._lease = lease
        self._limits = {"idle_seconds": idle_seconds} if idle_seconds else {}
        self._all: list[Process] = []
        self._stopping = False
        self._why_stopping = ""

    @staticmethod
    def current() -> "Processes":
        """The group in which helper programs, such as git, are to run; see `as_current`."""
        return _current.get()

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        """Make this the current group within the block, and in the asyncio tasks that the block starts.

        Attempts share the objects that run git, such as a repository's clone. So the lease that a command
        runs under must come from the caller, however many calls lie between the two.
        """
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @property
    def interrupted(self) -> bool:
        """Whether `stop` cut any of the programs short."""
        return any(process.interrupted for process in self._all)

    async def spawn(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Process:
        """Start a program as the tools' user, as soon as the lease allows. OSError if it cannot start."""
        if self.confinement:
            return await self.confinement.start(self._spawn_outside, argv, cwd, env)
        return await self._spawn_outside(argv, cwd, env)

    @contextlib.asynccontextmanager
    async def helper(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        *,
        account: Account,
        seconds: float,
        stdin: IO[bytes] | None = None,
    ) -> AsyncIterator[Process]:
        """Run one of the runtime's own programs for at most `seconds`, and no longer than the block.

        It raises Overdue at a limit of time, or Interrupted if that was set by `wind_up`.
        """
        try:
            # Whatever the runtime's umask, the tools' user must be able to read what git writes.
            process = await self._spawn(argv, cwd, env, account, stdin, {"seconds": seconds}, umask=0o022)
            try:
                yield process
            finally:
                await self._discard(process)
        except Overdue as error:
            if "until" not in self._limits:
                raise
            # No more are started, since the next command would most likely hang in the same way.
            self._stopping, self._why_stopping = True, str(error)
            raise Interrupted(self._why_stopping) from None

    def pass_on_lease(self) -> None:
        """Tell the keepers that the lease was renewed."""
        self._order_all({"lease": self._lease.deadline})

    def wind_up(self, seconds: float, idle_seconds: float) -> None:
        """Let present and later programs run for `seconds` from now, while they have a lease and work."""
        self._limits = {"until": now() + seconds, "idle_seconds": idle_seconds}
        self._order_all(self._limits)

    async def stop(self) -> None:
        """End them all, and start no more."""
        self._stopping = True
        for process in self._all:
            process.ask_to_stop(for_attempt=True)
        for process in list(self._all):
            await process.stop()

    async def close(self) -> None:
        """Stop them all, and close their streams."""
        await self.stop()
        for process in self._all:
            process.close()

    def _order_all(self, orders: dict[str, Any]) -> None:
        for process in self._all:
            process.keeper.send(orders)

    async def _spawn_outside(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Process:
        return await self._spawn(argv, cwd, env, self._account, None, {})

    async def _spawn(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        account: Account,
        stdin: IO[bytes] | None,
        limits: Mapping[str, float],
        **options: int,
    ) -> Process:
        program = {"argv": list(argv), "cwd": str(cwd), "env": dict(env)}
        orders = {**program, "options": account.spawn_options | options, **limits, **self._limits}
        process = Process(argv[0])
        self._all.append(process)
        process.keeper.send(orders | {"lease": self._lease.deadline})
        try:
            await self._hand_over(process, account, stdin)
            await process.started()
        except BaseException:
            await self._discard(process)
            raise
        return process

    async def _hand_over(self, process: Process, account: Account, stdin: IO[bytes] | None) -> None:
        with contextlib.ExitStack() as copies:
            for end in process.keeper.keepers_ends:
                copies.callback(os.close, end)

            def pipe(our_mode: str) -> tuple[IO[bytes], int]:
                reading, writing = os.pipe()
                ours, theirs = (reading, writing) if our_mode == "rb" else (writing, reading)
                copies.callback(os.close, theirs)
                account.give(theirs)  # Otherwise another user could not open /dev/stderr.
                return os.fdopen(ours, our_mode, 0), theirs

            to_stdin, its_stdin = (None, stdin.fileno()) if stdin else pipe("wb")
            (from_stdout, its_stdout), (from_stderr, its_stderr) = pipe("rb"), pipe("rb")
            await process.connect(to_stdin, from_stdout, from_stderr)
            if self._stopping:
                process.ask_to_stop(for_attempt=True)
                raise Interrupted(self._why_stopping)
            self._guard.request_keeper([*process.keeper.keepers_ends, its_stdin, its_stdout, its_stderr])

    async def _discard(self, process: Process) -> None:
        try:
            await process.stop()
        finally:
            process.close()
        if not process.interrupted:  # `interrupted` must still find one that was.
            self._all.remove(process)


@contextlib.contextmanager
def guarded(lock: int | None = None, last_command: LastCommand | None = None) -> Iterator[GuardClient]:
    """Run a guard during the block. Helper programs that belong to no attempt run under it, with no lease."""
    with (
        contextlib.closing(GuardClient(lock, last_command)) as guard,
        Processes(guard, Account(), Lease(FOREVER)).as_current(),
    ):
        yield guard
