"""One attempt's sandbox, in which its set-up, tool, hooks and check are started."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from taskyard.core.text import format_size
from taskyard.rpc.concurrency import background, task_group
from taskyard.runtime_agent.sandbox import limits, starting
from taskyard.runtime_agent.sandbox.home import PrivateHome
from taskyard.runtime_agent.sandbox.isolation import HAS_NAMESPACES, Isolation
from taskyard.runtime_agent.sandbox.network import Network
from taskyard.runtime_agent.sandbox.view import Access, View
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.process import Process
from taskyard.runtime_agent.system.processes import Spawn
from taskyard.runtime_agent.system.removal import remove_tree


@dataclass(frozen=True)
class Place:
    """The runtime's folders that an attempt works with."""

    write: Sequence[Path]  # its checkouts and their git data
    read: Sequence[Path]  # the clones that those borrow from, and the `taskyard` command
    home: Path  # where its private home is, or is to be
    temporary: Path  # a folder that is removed after the attempt


@dataclass(frozen=True)
class Plan:
    """What a sandbox is made of."""

    isolation: Isolation
    account: Account
    view: View
    inodes: Mapping[str, int]  # of the paths that the agent was granted
    temporary: Path
    home: PrivateHome
    network: Network
    env: Mapping[str, str]  # the whole environment of its programs
    arguments: Sequence[str]  # for the tool's command line
    memory: int
    max_processes: int


class Sandbox:
    """Each program gets namespaces and a /tmp of its own. They share the files and the home."""

    def __init__(self, plan: Plan, tasks: asyncio.TaskGroup, on_out_of_memory: Callable[[str], None]) -> None:
        self.home = plan.home.path
        self.env = plan.env
        self.arguments = plan.arguments
        self._plan = plan
        self._tasks = tasks
        self._on_out_of_memory = on_out_of_memory
        self._scratch: list[Path] = []

    @classmethod
    @asynccontextmanager
    async def open(cls, plan: Plan, on_out_of_memory: Callable[[str], None]) -> AsyncIterator["Sandbox"]:
        """Serve the sandbox's network and logins during the block. Its programs must end within it."""
        try:
            async with (
                background(plan.network.serve_outside(), plan.home.keep_logins_in_step()),
                task_group() as tasks,
            ):
                yield cls(plan, tasks, on_out_of_memory)
        finally:
            plan.home.close()

    def show(self, scratch: Path) -> None:
        """Let programs write in a scratch folder, for as long as that exists."""
        self._scratch = [*filter(Path.exists, self._scratch), scratch]

    async def start(self, spawn: Spawn, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Process:
        """Start a program through `spawn`, confined, or raise SandboxError."""
        plan = self._plan
        # It must be new, since bubblewrap makes mount points in it and would follow a link that it found.
        tmp = Path(tempfile.mkdtemp(prefix="tmp-", dir=plan.temporary))
        plan.account.give(tmp)
        orders = starting.Orders(
            argv=list(argv),
            cwd=str(cwd),
            env={**env, "TMPDIR": "/tmp" if HAS_NAMESPACES else str(tmp)},
            listen=plan.network.addresses,
            inodes=dict(plan.inodes),
            max_processes=plan.max_processes,
        )
        view = plan.view.with_paths(Access.WRITE, self._scratch)
        started = await starting.start(
            spawn, plan.isolation, plan.account, orders, view, tmp, plan.network.ports
        )
        self._tasks.create_task(self._attend(started, tmp))
        return started.process

    async def _attend(self, started: starting.Started, tmp: Path) -> None:
        """Serve a program's ports and watch its memory, until it has gone."""
        duties = [self._plan.network.serve(started.listeners)]
        if self._plan.memory:
            duties.append(limits.watch_memory(started.pid, self._plan.memory, self._report_memory))
        async with background(*duties):
            await started.process.wait_until_gone()
        await asyncio.to_thread(remove_tree, tmp)

    def _report_memory(self) -> None:
        self._on_out_of_memory(
            f"It ran out of memory: its sandbox may hold {format_size(self._plan.memory)}. "
            "Raise the agent's --memory, or the runtime's --sandbox-memory."
        )
