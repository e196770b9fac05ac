"""The folder that makes a runtime the same one after a restart. `docs/runtimes.md` shows its layout."""

import asyncio
import contextlib
import fcntl
import json
import os
import shlex
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_fixed

from taskyard.core.errors import FailedPrecondition
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.storage import cannot_write, write_durably

log = structlog.get_logger()

FORMAT = 1
IDENTITY_FILE = "runtime.json"

# The interpreter's own folder stays off a tool's PATH, where it would hide the project's Python.
_LAUNCHER = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m taskyard.cli "$@"\n'


def _lock(path: Path) -> int:
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(file)
        raise
    return file


class DataFolder:
    """The data folder's paths, its locks, and the runtime's ID."""

    def __init__(self, path: Path, account: Account) -> None:
        self.path = path
        self.attempts = path / "attempts"
        self.files = path / "files"
        self.copy_files = path / "copy-files"
        self.programs = path / "bin"
        self.spare_home = path / "home"
        self._identity = path / IDENTITY_FILE
        self._account = account
        self.runtime_id = self._stored_id() or uuid.uuid4().hex
        self.instance_id = uuid.uuid4().hex  # This tells the present process from earlier and later ones.

    def prepare(self) -> None:
        """Make the folder if need be, and see that tools can get into it."""
        with self._explained():
            for parent in reversed(self.path.parents):
                parent.mkdir(mode=0o711 if self._account.other else 0o700, exist_ok=True)
            self._make(self.path)
        if self._account.other and not self._account.can_run(self.path):
            raise FailedPrecondition(
                f"{self._account.other.pw_name} may not enter the folders above {self.path}; "
                "pass a --data-dir within reach, such as /var/lib/taskyard."
            )

    def claim(self) -> None:
        """Take the folder for as long as this process lives."""
        with self._explained():
            try:
                _lock(self.path / "runtime.lock")
            except BlockingIOError:
                raise FailedPrecondition(
                    f"Another runtime is using {self.path}; stop it, or pass another --data-dir."
                ) from None
            self.runtime_id = self._stored_id() or self.runtime_id
            self._furnish()

    async def outlast_old_tools(self) -> int:
        """Wait until an earlier process's tools are gone, and return the lock that they held, now ours."""

        def explain(state: RetryCallState) -> None:
            if state.attempt_number == 50:
                log.warning("waiting for the tools of the previous runtime to end")

        waiting = AsyncRetrying(
            retry=retry_if_exception_type(BlockingIOError), wait=wait_fixed(0.05), before_sleep=explain
        )
        with self._explained():
            return await waiting(asyncio.to_thread, _lock, self.path / "tools.lock")

    def mend(self) -> str:
        """Make again whatever is missing from the folder. Return why that failed, or nothing."""
        try:
            if not (self.path / "runtime.lock").exists():
                _lock(self.path / "runtime.lock")
            self._furnish()
        except OSError as error:
            return cannot_write(self.path, error)
        return ""

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FailedPrecondition(cannot_write(self.path, error)) from error

    def _stored_id(self) -> str:
        try:
            stored = json.loads(self._identity.read_bytes())
            if stored["format"] > FORMAT:
                raise FailedPrecondition(
                    f"A newer Taskyard wrote {self.path}; upgrade this one, or pass another --data-dir."
                )
            return str(stored["id"])
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise FailedPrecondition(
                f"Cannot read {self._identity} ({error}); mend it, or delete it to start as a new runtime."
            ) from error

    def _make(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        if self._account.other and ~folder.stat().st_mode & 0o011:  # That user may enter it, not list it.
            folder.chmod(folder.stat().st_mode | 0o011)

    def _furnish(self) -> None:
        """Write only what is missing, so that a runtime can start on a full disk."""
        for folder in (self.path, self.attempts, self.programs):
            self._make(folder)
        launcher = self.programs / "taskyard"
        if not launcher.exists() or launcher.read_text() != _LAUNCHER:
            write_durably(launcher, _LAUNCHER.encode(), 0o755)
        if not self._identity.exists():
            write_durably(self._identity, json.dumps({"format": FORMAT, "id": self.runtime_id}).encode())
