"""One program that a keeper runs, as the runtime sees it."""

import asyncio
import os
import signal
from typing import IO, Any

from taskyard.runtime_agent.system.keeper_pipes import KeeperPipes


class Interrupted(Exception):
    """The attempt was stopped before its work was done."""


class Overdue(Exception):
    """The program was ended because it reached a limit of time. The message names both."""


class GuardFailed(Exception):
    """The guard could not fork a keeper. This is no OSError, which callers take for a missing program."""


class Process:
    """One program and all that it starts. `Processes.spawn` makes it."""

    stdin: asyncio.StreamWriter  # There is none if the program was given a file to read.

    def __init__(self, name: str) -> None:
        self.stdout, self.stderr = asyncio.StreamReader(), asyncio.StreamReader()
        self.keeper = KeeperPipes(self._hear, self._mark_gone)
        self._name = name
        self._transports: list[asyncio.BaseTransport] = []
        self._news: dict[str, Any] = {}
        self._answered, self._exited, self._gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._stopped_for_attempt: bool | None = None

    @property
    def interrupted(self) -> bool:
        """Whether the attempt's stop ended it, whatever code it then exited with."""
        return bool(self._stopped_for_attempt and self._news.get("stopped", True))

    async def wait(self) -> int:
        """Return the exit code, or raise Interrupted or Overdue if the program did not end by itself."""
        await self._exited.wait()
        await self._raise_if_cut_short()
        return int(self._news.get("exit", -signal.SIGKILL))

    async def stop(self) -> None:
        """End the program and its descendants, and wait until they are gone."""
        self.ask_to_stop(for_attempt=False)
        await self._gone.wait()

    async def wait_until_gone(self) -> None:
        """Wait until the program and all its descendants have ended, for whatever reason."""
        await self._gone.wait()

    def ask_to_stop(self, for_attempt: bool) -> None:
        """Begin to end it. With `for_attempt`, whoever waits for the program gets Interrupted."""
        if self._stopped_for_attempt is None:
            self._stopped_for_attempt = for_attempt
            self.keeper.send({"stop": True})

    async def connect(self, stdin: IO[bytes] | None, stdout: IO[bytes], stderr: IO[bytes]) -> None:
        """Attach the streams to the runtime's ends of the program's pipes."""
        loop = asyncio.get_running_loop()
        if stdin:
            flow = asyncio.StreamReaderProtocol(asyncio.StreamReader())
            writing, _ = await loop.connect_write_pipe(lambda: flow, stdin)
            self.stdin = asyncio.StreamWriter(writing, flow, None, loop)
            self._transports.append(writing)
        await self._connect_reader(self.stdout, stdout)
        await self._connect_reader(self.stderr, stderr)

    async def started(self) -> None:
        """Wait until the keeper has started the program, or raise the reason why it has not."""
        await self._answered.wait()
        if "errno" in self._news:
            raise OSError(self._news["errno"], os.strerror(self._news["errno"]), self._news["filename"])
        if "started" not in self._news:
            await self._raise_if_cut_short()
            raise GuardFailed("its guard could not start another process")

    def close(self) -> None:
        """Close the program's streams. What it printed and nobody has read is lost."""
        for transport in self._transports:
            transport.close()

    async def _connect_reader(self, reader: asyncio.StreamReader, pipe: IO[bytes]) -> None:
        loop = asyncio.get_running_loop()
        transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        self._transports.append(transport)

    async def _raise_if_cut_short(self) -> None:
        if self.interrupted:
            await self._gone.wait()
            raise Interrupted
        if "overdue" in self._news:
            await self._gone.wait()
            raise Overdue(f"{self._name} {self._news['overdue']}")

    def _hear(self, news: dict[str, Any]) -> None:
        self._news.update(news)
        self._answered.set()
        if "exit" in news:
            self._exited.set()

    def _mark_gone(self) -> None:
        for event in (self._answered, self._exited, self._gone):
            event.set()
