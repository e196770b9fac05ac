"""What a runtime does in the background: it looks for tools, watches its disk, and cleans up."""

import asyncio
import copy
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

import structlog

from taskyard.core import capabilities
from taskyard.rpc.concurrency import together
from taskyard.runtime_agent.attempts.held import HeldAttempts
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.service.connection import Connection
from taskyard.runtime_agent.service.settings import Settings
from taskyard.runtime_agent.system.lease import FOREVER, Lease, now
from taskyard.runtime_agent.system.processes import Processes
from taskyard.runtime_agent.system.wakefulness import Wakefulness
from taskyard.v1.runtime_stream_pb2 import Hello

log = structlog.get_logger()

_DETECT_SECONDS = 900  # An upgrade of a tool may leave the PATH as it was, so only a new look finds it.
_CLEAN_SECONDS = 600
_CLEAN_SECONDS_WHEN_FULL = 30
_CLEAN_IDLE_SECONDS = 10  # A git that hangs in clean-up keeps the next task out of that folder.

Step = Callable[[], Awaitable[None]]


async def repeat(name: str, duty: Step, pause: Step) -> NoReturn:
    """Pause and do the duty, for ever. A failure is logged, unless the turn before failed alike."""
    last_failure = ""
    while True:
        await pause()
        last_failure = await _try(name, duty, last_failure)


async def _try(name: str, duty: Step, known_failure: str = "") -> str:
    try:
        await duty()
    except Exception as error:
        if repr(error) != known_failure:
            log.exception("a background duty failed, and will be tried again", duty=name)
        return repr(error)
    return ""


def _offer(hello: Hello, capability: str, remedy: str) -> None:
    """Name a capability that depends on the machine, unless there is a remedy to give in its place."""
    others = set(hello.capabilities) - {capability}
    hello.capabilities[:] = sorted(others if remedy else others | {capability})
    hello.capability_remedies.pop(capability, None)
    if remedy:
        hello.capability_remedies[capability] = remedy


class Duties:
    """The runtime's recurring work. No failure in it ends the runtime, or holds up another duty."""

    def __init__(
        self, settings: Settings, machine: Machine, held: HeldAttempts, connection: Connection
    ) -> None:
        self._settings = settings
        self._machine = machine
        self._held = held
        self._connection = connection
        self._path_stamps: list[int] = []
        self._cleaners = Processes(machine.guard, machine.account, Lease(FOREVER), _CLEAN_IDLE_SECONDS)
        self._last_clean_up: list[str] = []
        self._has_cleaned = False
        self._wakefulness = Wakefulness()

    async def prepare(self) -> None:
        """Find out what the first hello and heartbeat must say."""
        await _try("disk", self._check_disk)
        await _try("tools", self._detect_tools)

    async def run(self) -> None:
        """Do each duty whenever it is due, until cancelled."""
        await together(
            repeat("disk", self._check_disk, self._wait_for_heartbeat),
            repeat("tools", self._detect_tools, self._wait_for_new_tools),
            repeat("staying awake", self._stay_awake, self._wait_for_heartbeat),
            repeat("clean-up", self._clean, self._wait_for_clean_up),
        )

    async def _wait_for_heartbeat(self) -> None:
        await asyncio.sleep(self._machine.heartbeat_seconds)

    async def _stay_awake(self) -> None:
        self._wakefulness.set(bool(self._held.attempts) and not self._settings.allow_sleep)

    async def _check_disk(self) -> None:
        self._held.set_fault(await self._machine.fault(self._settings.min_free_disk))
        with suppress(OSError):  # The fault says so if the folder cannot be read.
            disk = await asyncio.to_thread(shutil.disk_usage, self._machine.data.path)
            self._held.free_disk_bytes = disk.free

    async def _wait_for_new_tools(self) -> None:
        due = now() + _DETECT_SECONDS
        await self._wait_for_heartbeat()
        while now() < due and self._machine.environment.path_stamps() == self._path_stamps:
            await self._wait_for_heartbeat()

    async def _detect_tools(self) -> None:
        self._path_stamps = self._machine.environment.path_stamps()
        try:
            found = await self._machine.environment.detect_tools()
            await self._machine.confiner.prove()
            why_not_sign = await self._machine.work_folders.why_not_sign()
        except OSError:  # The disk is full, which its own duty reports, so the last findings stand.
            return
        hello = self._connection.hello
        before = copy.copy(hello)
        del hello.providers[:]
        hello.providers.extend(found)
        _offer(hello, "sign", why_not_sign)
        _offer(hello, capabilities.SANDBOX, self._machine.confiner.remedy)
        if self._machine.confiner.consent.required:
            _offer(hello, capabilities.SANDBOX_REQUIRED, "")
        if hello != before:
            self._connection.introduce_again()

    async def _wait_for_clean_up(self) -> None:
        for _ in range(_CLEAN_SECONDS // _CLEAN_SECONDS_WHEN_FULL if self._has_cleaned else 0):
            await asyncio.sleep(_CLEAN_SECONDS_WHEN_FULL)
            if self._held.fault:
                return

    async def _clean(self) -> None:
        self._has_cleaned, settings = True, self._settings
        with self._cleaners.as_current():
            sentences = await self._machine.work_folders.clean(settings.keep_files, settings.want_free_disk)
        for sentence in sentences:
            if sentence not in self._last_clean_up:
                log.info("clean-up", result=sentence)
        self._last_clean_up = sentences
