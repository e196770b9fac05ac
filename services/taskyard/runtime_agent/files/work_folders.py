"""All the files of one runtime."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from weakref import WeakValueDictionary

import grpc
from google.protobuf.message import DecodeError

from taskyard.core.errors import ResourceExhausted, TaskyardError
from taskyard.runtime_agent.files import disk, signing
from taskyard.runtime_agent.files.borrowing import Borrower
from taskyard.runtime_agent.files.cleanup import Cleanup
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import DiskFault, NotSaved, ProgramFailed, trying_to
from taskyard.runtime_agent.files.folder import Folder
from taskyard.runtime_agent.files.line_folder import SAVED
from taskyard.runtime_agent.files.opening import Opening
from taskyard.runtime_agent.files.packing import DESCRIPTION, REUSE
from taskyard.runtime_agent.files.programs import User, missing_programs
from taskyard.runtime_agent.files.reuse import KeptParts
from taskyard.runtime_agent.files.store import Store
from taskyard.runtime_agent.files.supplies import Supplies
from taskyard.runtime_agent.sandbox import Confiner
from taskyard.runtime_agent.system.storage import cannot_write, disk_fault
from taskyard.v1.runtime_stream_pb2 import Assignment
from taskyard.v1.work_pb2 import Checkpoint, Reuse

# A clone that did not fit frees its room as it fails, and the disk then looks sound again.
_FAULT_MEMORY_SECONDS = 60


class WorkFolders:
    """Opens work folders for attempts, uploads their checkpoints, and cleans up after them."""

    def __init__(
        self,
        root: Path,
        runtime_id: str,
        channel: "grpc.aio.Channel",
        token: str,
        run_as: User = None,
        confiner: Confiner | None = None,
        ssh_dir: Path | None = None,
    ) -> None:
        """`root` is a folder of its own, which `run_as` must be able to reach. `channel` is the scheduler."""
        self._context = FilesContext(root, runtime_id, Store(channel, token), run_as, confiner, ssh_dir)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._last_fault, self._last_fault_until = "", 0.0

    async def open(self, assignment: Assignment) -> Folder:
        """Make the line's folder ready for the tool. It raises what `Folder` does, and is safe to cancel."""
        lock = self._lock_of(assignment.files.line_id)
        await lock.acquire()
        try:
            with trying_to("prepare the files"):
                self._context.create()
                folder = Folder(self._context, assignment, lock.release)
                await Opening(self._context, folder).run()
        except BaseException as error:
            lock.release()
            if isinstance(error, DiskFault):
                self._last_fault, self._last_fault_until = (
                    str(error),
                    time.monotonic() + _FAULT_MEMORY_SECONDS,
                )
            raise
        return folder

    @property
    def store(self) -> Store:
        """The connection through which files are fetched."""
        return self._context.store

    def borrower(self, assignment: Assignment) -> Borrower:
        """What gets git credentials for an attempt, if this runtime's own are not enough."""
        return Borrower(self._context.store, self._context.runtime_id, assignment)

    def supplies(self, folder: Folder) -> Supplies:
        """What applies the repositories' settings to an open folder."""
        return Supplies(self._context, folder)

    async def why_not_sign(self) -> str:
        """What this runtime's owner must do before it can sign commits; empty if it can."""
        return "" if await signing.has_key(self._context) else signing.REMEDY

    async def upload(self, checkpoint_id: str) -> None:
        """Store a packed checkpoint, also after a restart. Waits out outages; a refusal raises NotSaved."""
        context = self._context
        folder = disk.child(context.outbox, checkpoint_id)
        try:
            if not (folder / DESCRIPTION).exists():  # An earlier process may have died after storing it.
                await context.store.get(checkpoint_id)
                await disk.remove(folder)
                return
            checkpoint = Checkpoint.FromString((folder / DESCRIPTION).read_bytes())
            await self._send(checkpoint, folder)
        except (TaskyardError, OSError, DecodeError) as error:
            await disk.remove(folder)
            raise NotSaved(f"its checkpoint was not stored ({str(error).rstrip('.')})") from error
        with suppress(OSError):  # Without these, clean-up keeps the line and its next upload is whole.
            line = context.line(checkpoint.line_id)
            (folder / DESCRIPTION).replace(line.path / SAVED)
            KeptParts(line.kept_parts if checkpoint.final else line.interim_parts).replace(checkpoint, folder)
        await disk.remove(folder)

    async def fault(self, min_free_bytes: int) -> str:
        """Why this machine cannot keep work folders; empty if it can."""
        context = self._context
        if missing := missing_programs(context.as_runtime.finds):
            return missing
        try:
            context.create()
            if context.as_tool.user:
                await context.as_tool.run("ls", "-d", context.lines)
        except OSError as error:
            return cannot_write(context.root, error)
        except ProgramFailed:
            return f"The tools' user cannot reach {context.root}; choose a data folder that it can enter."
        recent = self._last_fault if time.monotonic() < self._last_fault_until else ""
        return await asyncio.to_thread(disk_fault, context.lines, min_free_bytes) or recent

    async def clean(self, max_age: timedelta, want_free_bytes: int) -> list[str]:
        """Remove what is idle and saved elsewhere, if old or if room is short. Says what went and stayed."""
        try:
            self._context.create()
            return await Cleanup(self._context, self._lock_of, max_age, want_free_bytes).run()
        except OSError as error:
            return [f"Cannot clean up: {str(error).rstrip('.')}."]

    async def _send(self, checkpoint: Checkpoint, folder: Path) -> None:
        """Send only what is new, or else everything: the earlier checkpoint may have expired by now."""
        if (folder / REUSE).exists():
            try:
                reuse = Reuse.FromString((folder / REUSE).read_bytes())
                return await self._context.store.upload(checkpoint, folder, reuse)
            except ResourceExhausted:
                raise  # Sending more would not help.
            except (TaskyardError, DecodeError):
                pass
        return await self._context.store.upload(checkpoint, folder)

    def _lock_of(self, line_id: str) -> asyncio.Lock:
        return self._locks.setdefault(line_id, asyncio.Lock())
