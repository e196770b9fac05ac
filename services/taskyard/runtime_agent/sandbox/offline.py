"""Sandboxes without a network, for the runtime's own git in a folder where a sandboxed tool has worked.

Each command normally gets a sandbox of its own. Opening a folder takes about 25 commands, though, and so many
sandboxes would delay the tool's start by a quarter of a second. Within `sharing`, they use one.
"""

import asyncio
import marshal
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from taskyard.core.limits import KIB
from taskyard.runtime_agent.sandbox import executor
from taskyard.runtime_agent.sandbox.isolation import HAS_NAMESPACES, Isolation
from taskyard.runtime_agent.sandbox.view import Access, View
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.lease import now
from taskyard.runtime_agent.system.process import Process
from taskyard.runtime_agent.system.processes import Processes

_EXECUTOR = Path(executor.__file__).read_text()
_REUSE_SECONDS = 10  # A command's deadline is that of its executor, so that must be young.


@dataclass(frozen=True)
class Offline:
    """What an offline sandbox shows."""

    isolation: Isolation
    view: View

    def command(self, cwd: Path) -> list[str]:
        """The words to put before a program, for a sandbox of its own."""
        return self.isolation.command(self.view, cwd)


class SharedSandbox:
    """Runs programs in one offline sandbox, for as long as they need the same and leave nothing running."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._running = AsyncExitStack()
        self._executor: Process | None = None
        self._made_for: object = None
        self._reusable_until = 0.0

    @staticmethod
    def current() -> "SharedSandbox | None":
        """That of the caller's `sharing` block, if it is in one."""
        return _current.get()

    async def run(
        self,
        offline: Offline,
        account: Account,
        seconds: float,
        request: tuple[list[str], str, dict[str, str], bytes],
    ) -> tuple[int, bytes, bytes]:
        """Run (argv, cwd, env, stdin) as `Processes.helper` would. Returns its exit code and both outputs."""
        # A folder that the runtime has made anew is not the one that the sandbox has mounted.
        folders = [
            Path(path).stat().st_ino for path, access in offline.view.rules.items() if access == Access.WRITE
        ]
        async with self._turn:
            if (offline, account, folders) != self._made_for or now() > self._reusable_until:
                await self.close()
            process, self._executor = self._executor, None
            async with self._running.pop_all() as running:  # Any error ends the executor.
                if not process:
                    process = await running.enter_async_context(_start(offline, account, seconds))
                    self._made_for, self._reusable_until = (offline, account, folders), now() + _REUSE_SECONDS
                code, printed, complaints, is_last = await _ask(process, marshal.dumps(request, 4))
                if not is_last:
                    self._executor, self._running = process, running.pop_all()
        return code, printed, complaints

    async def close(self) -> None:
        """End the sandbox, if there is one."""
        self._executor = None
        await self._running.aclose()


_current: ContextVar[SharedSandbox | None] = ContextVar("shared_sandbox", default=None)


@asynccontextmanager
async def sharing() -> AsyncIterator[None]:
    """Let the offline programs of this block share a sandbox. None is made unless one is needed."""
    shared = SharedSandbox()
    token = _current.set(shared if HAS_NAMESPACES else None)
    try:
        yield
    finally:
        _current.reset(token)
        await shared.close()


def _start(offline: Offline, account: Account, seconds: float) -> AbstractAsyncContextManager[Process]:
    bubblewrap, *arguments = offline.command(Path("/"))
    argv = [bubblewrap, "--as-pid-1", *arguments, offline.isolation.python, "-I", "-S", "-c", _EXECUTOR]
    return Processes.current().helper(argv, Path("/"), {}, account=account, seconds=seconds)


async def _ask(process: Process, request: bytes) -> tuple[int, bytes, bytes, bool]:
    process.stdin.write(executor.LENGTH.pack(len(request)) + request)
    with suppress(asyncio.IncompleteReadError):
        code, *sizes, is_last = executor.HEADER.unpack(await process.stdout.readexactly(executor.HEADER.size))
        printed, complaints = [await process.stdout.readexactly(size) for size in sizes]
        return code, printed, complaints, is_last
    return await process.wait() or 1, b"", await process.stderr.read(4 * KIB), True
