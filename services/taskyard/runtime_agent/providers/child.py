"""Talks to a running tool over its pipes, in bounded memory and without deadlock."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from taskyard.core.limits import KIB, MIB
from taskyard.runtime_agent.providers.base import Process
from taskyard.runtime_agent.providers.output import Output

LINE_BYTES = 8 * MIB
_KEPT_OF_LONG_LINE = 64 * KIB
_EXIT_GRACE_SECONDS = 5


class CannotStart(Exception):
    """The program is missing, or may not be run."""


class Child:
    """A running tool: its input, its output as lines, and its exit. Its standard error goes to the log."""

    def __init__(self, name: str, process: Process, out: Output) -> None:
        self.name = name
        self._process = process
        self._out = out
        self._exit = asyncio.create_task(self._reap())  # noqa: TID251 (`close` awaits it)
        self._stderr = asyncio.create_task(self._log_stderr())  # noqa: TID251 (`close` awaits it)
        self._tasks: list[asyncio.Task[object]] = [self._exit, self._stderr]

    def alongside(self, work: Coroutine[None, None, None]) -> None:
        """Run something for as long as the tool does."""
        self._tasks.append(asyncio.create_task(work))  # noqa: TID251 (`close` awaits it)

    async def write(self, text: str, *, last: bool = False) -> None:
        """Send input. A tool that does not read it is judged by what it prints and how it exits."""
        with suppress(ConnectionError):
            self._process.stdin.write(text.encode())
            await self._process.stdin.drain()
        if last:
            self._process.stdin.close()

    def lines(self) -> AsyncIterator[str]:
        """The lines of standard output. One that is longer than `LINE_BYTES` is shortened."""
        return self._lines(self._process.stdout)

    async def wait(self) -> int:
        """The exit code, once standard error has been read to its end."""
        await self._stderr
        return await self._exit

    async def dismiss(self) -> int:
        """Stop a tool that has given its result, after a moment in which it can save its session and exit."""
        self._process.stdin.close()
        await asyncio.wait([self._exit], timeout=_EXIT_GRACE_SECONDS)
        await self._process.stop()
        return await self.wait()

    async def close(self) -> None:
        """End the tool at once, with everything that it started."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._process.stop()

    async def _reap(self) -> int:
        exit_code = await self._process.wait()
        await self._process.stop()  # Processes that it left running would keep the pipes open.
        return exit_code

    async def _log_stderr(self) -> None:
        async for line in self._lines(self._process.stderr):
            self._out.stderr(line)
            await self._out.flush()

    async def _lines(self, stream: asyncio.StreamReader) -> AsyncIterator[str]:
        line, size = bytearray(), 0
        while chunk := await self._read(stream):
            self._out.host.note_activity()
            for number, piece in enumerate(chunk.split(b"\n")):
                if number:
                    yield _decode(line, size)
                    line, size = bytearray(), 0
                size += len(piece)
                if size <= LINE_BYTES:
                    line += piece
        if size:
            yield _decode(line, size)

    async def _read(self, stream: asyncio.StreamReader) -> bytes:
        """The next bytes. Silence after the exit is the end, even if some process still holds the pipe."""
        silences = 0
        while silences < 2:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    return await stream.read(256 * KIB)
            silences += self._exit.done()
        return b""


def _decode(line: bytearray, size: int) -> str:
    if size > LINE_BYTES:
        line = line[:_KEPT_OF_LONG_LINE] + f" [shortened from {size:,} bytes]".encode()
    return line.decode(errors="replace").removesuffix("\r").replace("\0", "\ufffd")


@asynccontextmanager
async def launch(argv: Sequence[str], env: Mapping[str, str], out: Output) -> AsyncIterator[Child]:
    """Start a tool and log its standard error. Nothing of it is left when the block ends."""
    try:
        process = await out.host.spawn(argv, env)
    except OSError as error:
        raise CannotStart(f"Cannot start {argv[0]}: {error.strerror or error}.") from error
    child = Child(Path(argv[0]).name, process, out)
    try:
        yield child
    finally:
        await child.close()
