"""When an attempt's files and session are packed, and how the session gets in and out."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path

import structlog

from taskyard.rpc import tracing
from taskyard.runtime_agent.attempts.attempt import Attempt
from taskyard.runtime_agent.attempts.pace import Pace
from taskyard.runtime_agent.attempts.tool_host import ToolHost
from taskyard.runtime_agent.files import DiskFault, FilesError, Folder, NotSaved, SessionFiles
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.providers import PROVIDERS, Job
from taskyard.runtime_agent.reports.masking import Masker
from taskyard.runtime_agent.reports.session_masking import mask_files
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.lease import FOREVER, Lease
from taskyard.runtime_agent.system.process import Interrupted
from taskyard.runtime_agent.system.processes import Processes
from taskyard.runtime_agent.system.removal import remove_tree
from taskyard.v1.task_pb2 import TaskMessage
from taskyard.v1.work_pb2 import Checkpoint, Work

log = structlog.get_logger()

_SESSION_SECONDS = 60  # for a tool to export or import one


@contextlib.asynccontextmanager
async def scratch_folder(attempt: Attempt, owner: Account) -> AsyncIterator[Path]:
    """A temporary folder of that user, in the journal, so that a crash leaves nothing behind for long."""
    path = Path(tempfile.mkdtemp(dir=attempt.journal.path))
    try:
        owner.give(path)
        yield path
    finally:
        await asyncio.to_thread(remove_tree, path)


class Checkpoints:
    """Takes one attempt's checkpoints, and moves its session between them and the tool."""

    def __init__(
        self, attempt: Attempt, machine: Machine, folder: Folder, job: Job, host: ToolHost, masker: Masker
    ) -> None:
        self._attempt = attempt
        self._machine = machine
        self._folder = folder
        self._job = job
        self._host = host
        self._masker = masker
        self._provider = PROVIDERS[job.agent.provider]
        self._one_at_a_time = asyncio.Lock()
        self._to_upload = ""  # The ID of a checkpoint that is packed and not yet stored.
        self._is_unsaved = self._has_imported = False
        self._pace = Pace(host.progress, machine.checkpoint_delay.total_seconds())

    async def import_session(self) -> None:
        """Give the tool the restored session. If that fails, the tool starts a fresh one."""
        if session := self._restored(self._job.session_id):
            async with self._errand() as (job, host):
                await self._provider.import_session(job, host, session.session_id, session.path)
        self._has_imported = True

    async def messages_in_session(self, session_id: str, messages: Sequence[TaskMessage]) -> set[str] | None:
        """The IDs of those messages that the tool's session holds. None if the session cannot be read."""
        async with scratch_folder(self._attempt, Account()) as path, self._errand() as (job, host):
            if await self._provider.export_session(job, host, session_id, path):
                return await asyncio.to_thread(self._provider.messages_in, path, messages)
        return None

    async def take_regularly(self) -> None:
        """Pack and upload what has changed, whenever a checkpoint is due, until cancelled."""
        while True:
            await self._pace.until_due(self._machine.terms.checkpoint_interval.ToTimedelta().total_seconds())
            if not self._attempt.lease.lapsed:
                await self.take()

    async def take(self, *, pack: bool = True, upload: bool = True) -> None:
        """Pack what has changed, and upload what is packed. A failure is reported or logged, not raised."""
        async with self._one_at_a_time:
            try:
                if pack:
                    with self._pace.packing():
                        checkpoint = await self._pack(final=False)
                    self._to_upload = checkpoint.id if checkpoint else self._to_upload
                if upload and self._to_upload:
                    await self._machine.work_folders.upload(self._to_upload)
                    self._to_upload, self._is_unsaved = "", False
            except NotSaved as error:
                if not self._is_unsaved:
                    self._attempt.report_unsaved(error)
                self._to_upload, self._is_unsaved = "", True
            except Interrupted:
                pass  # The attempt has been stopped, and its final checkpoint follows.
            except Exception:
                log.exception("no checkpoint was taken; the next is tried in its turn")

    @tracing.stage("checkpoint")
    async def pack_final(self) -> Work | None:
        """Pack the last checkpoint and describe the files; None if they cannot even be read.

        The description names the checkpoint to upload, if one could be packed.
        """
        with self._attempt.packers.as_current():
            return await self._pack_or_describe()

    async def _pack_or_describe(self) -> Work | None:
        try:
            if checkpoint := await self._pack(final=True):
                return checkpoint.work
        except NotSaved as error:
            self._attempt.report_unsaved(error)
        except OSError as error:
            self._attempt.report_unsaved(NotSaved(f"no checkpoint could be taken ({error.strerror})"))
        except Interrupted as error:
            self._attempt.report_unsaved(NotSaved(f"no checkpoint could be taken ({error})"))
        with contextlib.suppress(FilesError, DiskFault, OSError, Interrupted):
            return await self._folder.describe()
        return None

    async def _pack(self, final: bool) -> Checkpoint | None:
        session_id = self._host.session.session_id if self._host.session else self._job.session_id
        session = self._restored(session_id)
        # The runtime must own this folder, or a tool could leave a link in it for root to write through.
        async with scratch_folder(self._attempt, Account()) as path:
            # Until the import, the tool's copy may be from before a hand-back or a rewind.
            if session_id and (self._has_imported or not session):
                async with self._errand() as (job, host):
                    if await self._provider.export_session(job, host, session_id, path):
                        await asyncio.to_thread(mask_files, path, self._masker.spellings)
                        session = SessionFiles(self._provider.name, session_id, path)
            limit = self._machine.terms.max_checkpoint_bytes
            return await self._folder.pack(session, final=final, max_bytes=limit)

    def _restored(self, session_id: str) -> SessionFiles | None:
        session = self._folder.session
        wanted = session and (session.provider, session.session_id) == (self._provider.name, session_id)
        return session if wanted else None

    @contextlib.asynccontextmanager
    async def _errand(self) -> AsyncIterator[tuple[Job, ToolHost]]:
        """A job and a host for exporting or importing a session. A failure in the block is only logged.

        Moving a session changes no work, so it needs no lease and may follow the attempt's stop.
        """
        processes = Processes(self._machine.guard, self._machine.account, Lease(FOREVER))
        async with scratch_folder(self._attempt, self._machine.account) as path:
            if confinement := self._attempt.processes.confinement:
                processes.confinement = confinement
                confinement.show(path)
            try:
                async with asyncio.timeout(_SESSION_SECONDS):
                    yield replace(self._job, scratch=path), self._host.for_errand(processes)
            except Exception as error:  # The files and the result matter more than the session.
                log.warning("the session could not be moved", reason=repr(error))
            finally:
                await processes.close()
