"""A runtime's life: it connects, looks after its machine, and drains when it is told to stop."""

import asyncio
import contextlib
from collections.abc import Callable
from importlib.metadata import version

import structlog

from taskyard.core import capabilities
from taskyard.rpc.concurrency import background
from taskyard.rpc.service import Lifecycle
from taskyard.runtime_agent.attempts import endings
from taskyard.runtime_agent.attempts.attempt import WIND_UP_SECONDS
from taskyard.runtime_agent.attempts.held import SHUTTING_DOWN, HeldAttempts
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.service.connection import Connection
from taskyard.runtime_agent.service.duties import Duties
from taskyard.runtime_agent.service.settings import Settings
from taskyard.v1.runtime_stream_pb2 import Hello

log = structlog.get_logger()

_STOP_SECONDS = WIND_UP_SECONDS + 10  # how long a drain waits for stopped attempts to pack their work
_HAND_OVER_SECONDS = 120  # how long it then waits for their uploads and reports
_RECONNECT_SECONDS = 3  # how long those wait for a scheduler that is out of reach


async def _until(condition: Callable[[], object], seconds: float | None = None) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.05)
    return bool(condition())


class Runtime:
    """One runtime-agent, from its first look at the machine to the end of its drain."""

    def __init__(self, settings: Settings, machine: Machine, lifecycle: Lifecycle) -> None:
        self._settings = settings
        self._machine = machine
        self._lifecycle = lifecycle
        self._held = HeldAttempts(machine)
        hello = Hello(
            runtime_id=machine.data.runtime_id,
            instance_id=machine.data.instance_id,
            name=settings.name,
            host=settings.host,
            version=version("taskyard"),
            labels=settings.labels,
            slots=settings.slots,
            machine_id=settings.lasting_id,
            capabilities=[
                "files",
                "earlier_work",
                "start_commit",
                "foundations",
                "copy_files",
                "hooks",
                "forge",
                "cache",
                "sparse",
                "skills",
                "attachments",
                "lfs_and_submodules",
                *capabilities.COMMANDS,
            ],
        )
        self._connection = Connection(machine, self._held, hello)

    async def run(self) -> None:
        """Return once drained, or raise if the scheduler refuses this runtime."""
        duties = Duties(self._settings, self._machine, self._held, self._connection)
        async with self._held.running():
            await duties.prepare()
            async with background(self._connection.keep_up(), self._announce(), duties.run()):
                await self._drain_when_told()

    async def _announce(self) -> None:
        await self._connection.connected.wait()
        await self._lifecycle.set_ready(not self._held.draining)
        self._lifecycle.announce(f"connected as {self._settings.name} {self._machine.data.runtime_id}")

    async def _drain_when_told(self) -> None:
        held, told = self._held, self._lifecycle.stopping
        await told.wait()
        told.clear()  # A second signal sets it again, and cuts the wait short.
        await self._lifecycle.set_ready(False)
        held.drain()
        patience = self._machine.terms.drain_timeout.ToTimedelta().total_seconds()
        log.info("draining; signal again to stop the tools now", held=len(held.attempts), seconds=patience)

        def concluded() -> bool:
            return all(attempt.concluded for attempt in held.attempts)

        await _until(lambda: concluded() or told.is_set(), patience)
        for attempt in held.attempts:
            attempt.stop(endings.released(SHUTTING_DOWN))
        await _until(concluded, _STOP_SECONDS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HAND_OVER_SECONDS):
                await self._hand_over()
        if held.attempts:
            log.warning("some results stay on disk until the next start", held=len(held.attempts))

    async def _hand_over(self) -> None:
        """Deliver the last reports, then send a heartbeat with no attempts, which says that we have left."""
        held, connection = self._held, self._connection
        while held.attempts:
            if not await _until(connection.connected.is_set, _RECONNECT_SECONDS):
                return
            await asyncio.sleep(0.05)
        held.beat_now()
        await _until(
            lambda: (
                not connection.connected.is_set()
                or (connection.last_acknowledged.draining and not connection.last_acknowledged.held)
            ),
            _RECONNECT_SECONDS,
        )
