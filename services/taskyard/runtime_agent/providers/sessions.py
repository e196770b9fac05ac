"""Moves the sessions of tools that keep each one in files of its own."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import structlog

from taskyard.checkpoints.layouts import Layout, Site, is_plain_name
from taskyard.checkpoints.tool_layouts import LAYOUTS
from taskyard.runtime_agent.providers.base import Host, Job
from taskyard.runtime_agent.providers.child import LINE_BYTES
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.ledger import Ledger
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.user_files import open_owned, site_of

log = structlog.get_logger()


class SessionFiles(Provider):
    """A provider whose sessions are plain files. Its entry in `LAYOUTS` says where they are."""

    @property
    def layout(self) -> Layout:
        """Where the tool keeps its sessions."""
        return LAYOUTS[self.name]

    async def export_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Copy the session's files into the folder."""
        return await _move(self.layout.export_to, job, session_id, folder)

    async def import_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Copy an exported session to where the tool looks for it, and adapt the paths in it."""
        return await _move(self.layout.import_from, job, session_id, folder)


class FileLedger(Ledger):
    """A session's `.jsonl` files, read as they grow."""

    def __init__(self, provider: SessionFiles, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self._provider = provider
        self._places: dict[Path, tuple[int, int]] = {}  # the inode and the offset reached

    def read(self, session_id: str) -> Iterator[Data]:
        """The whole lines that the session's files have gained since the last call."""
        for path in self._provider.layout.files(site_of(self.job), session_id)[1]:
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


async def _move(step: Callable[[Site, str, Path], bool], job: Job, session_id: str, folder: Path) -> bool:
    try:
        return is_plain_name(session_id) and await asyncio.to_thread(step, site_of(job), session_id, folder)
    except OSError as error:
        log.warning("a session cannot move", session_id=session_id, error=str(error))
        return False
