"""Moves the sessions of tools that keep each one in files of its own."""

import asyncio
import json
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import BinaryIO, ClassVar

import structlog

from taskyard.runtime_agent.providers.base import Host, Job
from taskyard.runtime_agent.providers.child import LINE_BYTES
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.ledger import Ledger
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.user_files import create_owned, is_plain_name, open_owned

log = structlog.get_logger()


class SessionFiles(Provider):
    """A provider whose sessions are plain files. It says where they are, and this class copies them."""

    # Patterns for the files whose lines pass through `relocate` when a session is imported.
    relocated_files: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def session_files(self, job: Job, session_id: str) -> tuple[Path, Iterable[Path]]:
        """A folder, and the paths under it that belong to the session."""

    @abstractmethod
    def session_folder(self, job: Job, session_id: str) -> Path:
        """Where the tool, started in this job's folder, looks for those paths."""

    def relocate(self, job: Job, session_id: str, line: bytes) -> bytes:
        """Adapt a line that names the folder that the session worked in."""
        return line

    def register(self, job: Job, session_id: str) -> None:
        """Do whatever else the tool needs to find an imported session."""

    async def export_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Copy the session's files into the folder."""
        return await _move(self._export, job, session_id, folder)

    async def import_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Copy an exported session to where the tool looks for it, and adapt the paths in it."""
        return await _move(self._import, job, session_id, folder)

    def _export(self, job: Job, session_id: str, folder: Path) -> bool:
        top, paths = self.session_files(job, session_id)
        files = _plain_files(paths)
        for path in files:
            copy = folder / path.relative_to(top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with open_owned(job, path) as source, copy.open("wb") as target:
                target.writelines(_whole_lines(source) if path.suffix == ".jsonl" else source)
        return bool(files)

    def _import(self, job: Job, session_id: str, folder: Path) -> bool:
        top = self.session_folder(job, session_id)
        files = _plain_files(folder.rglob("*"))
        for path in files:
            relocated = any(path.match(pattern) for pattern in self.relocated_files)
            with path.open("rb") as source, create_owned(job, top / path.relative_to(folder)) as target:
                target.writelines(
                    self.relocate(job, session_id, line) if relocated else line for line in source
                )
        if files:
            self.register(job, session_id)
        return bool(files)


class FileLedger(Ledger):
    """A session's `.jsonl` files, read as they grow."""

    def __init__(self, provider: SessionFiles, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self._provider = provider
        self._places: dict[Path, tuple[int, int]] = {}  # the inode and the offset reached

    def read(self, session_id: str) -> Iterator[Data]:
        """The whole lines that the session's files have gained since the last call."""
        for path in self._provider.session_files(self.job, session_id)[1]:
            if path.suffix == ".jsonl":
                with suppress(OSError), open_owned(self.job, path) as file:
                    yield from self._read_on(path, file)

    def _read_on(self, path: Path, file: BinaryIO) -> Iterator[Data]:
        found = os.fstat(file.fileno())
        inode, offset = self._places.get(path, (0, 0))
        file.seek(offset if inode == found.st_ino and offset <= found.st_size else 0)
        while (line := file.readline(LINE_BYTES)).endswith(b"\n") or len(line) == LINE_BYTES:
            self._places[path] = found.st_ino, file.tell()
            yield Data.parse(line)


def newest(paths: Iterable[Path]) -> Path | None:
    """The file that was written last. A session that ran in several folders has a copy for each."""
    return max(paths, key=lambda path: path.stat().st_mtime, default=None)


def amended(line: bytes, path: str, value: object) -> bytes:
    """A line of JSON with a new value at a dotted path, if it has one there."""
    *steps, last = path.split(".")
    record = Data.parse(line)
    parent = reduce(Data.__getitem__, steps, record).value
    if not isinstance(parent, dict) or last not in parent:
        return line
    parent[last] = value
    return json.dumps(record.value).encode() + b"\n"


async def _move(step: Callable[[Job, str, Path], bool], job: Job, session_id: str, folder: Path) -> bool:
    try:
        return is_plain_name(session_id) and await asyncio.to_thread(step, job, session_id, folder)
    except OSError as error:
        log.warning("a session cannot move", session_id=session_id, error=str(error))
        return False


def _plain_files(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and not path.is_symlink()]


def _whole_lines(file: BinaryIO) -> Iterable[bytes]:
    """Leave out a last record that the running tool has only begun to write."""
    return (line for line in file if line.endswith(b"\n") or Data.parse(line))
