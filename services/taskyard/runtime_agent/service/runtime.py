"""A runtime's life: it connects, looks after its machine, and drains when it is told to stop."""

import asyncio
import contextlib
import copy
from collections.abc import Awaitable, Callable
from importlib.metadata import version

import structlog

from taskyard.rpc.service import Lifecycle
from taskyard.runtime_agent.attempts import endings
from taskyard.runtime_agent.attempts.held import SHUTTING_DOWN, HeldAttempts
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.service.connection import Connection
from taskyard.runtime_agent.service.settings import Settings
from taskyard.runtime_agent.system.lease import FOREVER, Lease, now
from taskyard.runtime_agent.system.processes import Processes
from taskyard.v1.runtime_stream_pb2 import Hello

log = structlog.get_logger()

_DETECT_SECONDS = 900  # for upgrades that leave the PATH as it was
_CLEAN_SECONDS = 600
_CLEAN_SECONDS_WHEN_FULL = 30
_CLEAN_IDLE_SECONDS = 10  # A git that hangs in clean-up keeps the next task out of that folder.
_HAND_OVER_SECONDS = 120  # for the last uploads and reports of a drain
_RECONNECT_SECONDS = 3  # how long those wait for a scheduler that is out of reach


async def _until(condition: Callable[[], object], seconds: float | None = None) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.05)
    return bool(condition())


def _offer(hello: Hello, capability: str, remedy: str) -> None:
    """Name a capability that depends on the machine, unless there is a remedy to give in its place."""
    others = set(hello.capabilities) - {capability}
    hello.capabilities[:] = sorted(others if remedy else others | {capability})
    hello.capability_remedies.pop(capability, None)
    if remedy:
        hello.capability_remedies[capability] = remedy


class Runtime:
    def __init__(self, settings: Settings, machine: Machine, lifecycle: Lifecycle) -> None:
        self._settings = settings
        self._machine = machine
        self._lifecycle = lifecycle
        self._background: set[asyncio.Future[None]] = set()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._path_stamps: list[int] = []
        self._held = HeldAttempts(machine, self._spawn)
        hello = Hello(
            runtime_id=machine.data.runtime_id,
            name=settings.name,
            host=settings.host,
            version=version("taskyard"),
            labels=settings.labels,
            slots=settings.slots,
            machine_id=settings.lasting_id,
            capabilities=["files", "earlier_work", "start_commit", "copy_files", "hooks", "cache"],
        )
        self._connection = Connection(machine, self._held, hello)

    async def run(self) -> None:
        """Return once drained. An error in any duty ends them all."""
        self._held.recover()
        self._held.set_fault(await self._machine.fault(self._settings.min_free_disk))
        await self._detect()
        for duty in (
            self._connection.keep_up,
            self._announce,
            self._watch_tools,
            self._watch_disk,
            self._clean,
        ):
            self._spawn(duty())
        self._spawn(self._drain_when_told())
        try:
            await self._ended
        finally:
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)

    def _spawn(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._background.add(task)
        task.add_done_callback(self._collect)

    def _collect(self, task: "asyncio.Future[None]") -> None:
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._ended.done():
            self._ended.set_exception(error)

    async def _announce(self) -> None:
        await self._connection.connected.wait()
        await self._lifecycle.set_ready(not self._held.draining)
        self._lifecycle.announce(f"connected as {self._settings.name} {self._machine.data.runtime_id}")

    async def _detect(self) -> None:
        self._path_stamps = self._machine.environment.path_stamps()
        found = await self._machine.environment.detect_tools()
        why_not_sign = await self._machine.work_folders.why_not_sign()
        hello = self._connection.hello
        before = copy.copy(hello)
        del hello.providers[:]
        hello.providers.extend(found)
        _offer(hello, "sign", why_not_sign)
        if hello != before:
            self._connection.introduce_again()

    async def _watch_tools(self) -> None:
        while True:
            due = now() + _DETECT_SECONDS
            while now() < due and self._machine.environment.path_stamps() == self._path_stamps:
                await asyncio.sleep(self._machine.heartbeat_seconds)
            with contextlib.suppress(OSError):  # on a full disk, what was found before stands
                await self._detect()

    async def _watch_disk(self) -> None:
        while True:
            await asyncio.sleep(self._machine.heartbeat_seconds)
            self._held.set_fault(await self._machine.fault(self._settings.min_free_disk))

    async def _clean(self) -> None:
        machine, settings = self._machine, self._settings
        impatient = Processes(machine.guard, machine.account, Lease(FOREVER), _CLEAN_IDLE_SECONDS)
        said: list[str] = []
        while True:
            with impatient.as_current():
                sentences = await machine.work_folders.clean(settings.keep_files, settings.want_free_disk)
            for sentence in sentences:
                if sentence not in said:
                    log.info("clean-up", result=sentence)
            said = sentences
            for _ in range(_CLEAN_SECONDS // _CLEAN_SECONDS_WHEN_FULL):
                await asyncio.sleep(_CLEAN_SECONDS_WHEN_FULL)
                if self._held.fault:
                    break

    async def _drain_when_told(self) -> None:
        held, told = self._held, self._lifecycle.stopping
        await told.wait()
        told.clear()  # a second signal cuts the wait short
        await self._lifecycle.set_ready(False)
        held.drain()
        patience = self._machine.terms.drain_timeout.ToTimedelta().total_seconds()
        log.info("draining; signal again to stop the tools now", held=len(held.attempts), seconds=patience)

        def concluded() -> bool:
            return all(attempt.concluded for attempt in held.attempts)

        await _until(lambda: concluded() or told.is_set(), patience)
        for attempt in held.attempts:
            attempt.stop(endings.released(SHUTTING_DOWN))
        await _until(concluded, _HAND_OVER_SECONDS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HAND_OVER_SECONDS):
                await self._hand_over()
        if held.attempts:
            log.warning("some results stay on disk until the next start", held=len(held.attempts))
        self._ended.set_result(None)

    async def _hand_over(self) -> None:
        """Deliver what is held, then say goodbye with an empty heartbeat."""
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
