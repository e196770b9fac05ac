"""An attempt that the runtime holds, from its assignment until its last report is acknowledged."""

import asyncio
import contextlib
from collections.abc import Callable

import structlog
from google.protobuf.message import DecodeError

from taskyard.core.enums import word
from taskyard.runtime_agent.attempts import endings
from taskyard.runtime_agent.attempts.checkpoint_requests import CheckpointRequests
from taskyard.runtime_agent.files import NotSaved
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.providers import Mailbox
from taskyard.runtime_agent.reports.journal import Journal
from taskyard.runtime_agent.reports.spool import Spool
from taskyard.runtime_agent.system.lease import FOREVER, Lease
from taskyard.runtime_agent.system.processes import Processes
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.runtime_stream_pb2 import Command, Finished, Outcome, Report, Unsaved
from taskyard.v1.task_pb2 import TaskMessage

log = structlog.get_logger()

# After a stop, git may go on committing and packing the work for this long, unless it hangs.
WIND_UP_SECONDS = 110
_HUNG_SECONDS = 5


class Attempt:
    """An attempt's lease, journal, spool and processes. `Run` does its work."""

    def __init__(self, ref: AttemptRef, machine: Machine, lease: Lease, on_news: Callable[[], None]) -> None:
        self.ref = ref
        self.lease = lease
        self.journal = Journal(machine.data.attempts, ref)
        self.spool = Spool(self.journal.reports, ref, on_news)
        # The set-up commands, the tool and the check, which a stop ends at once.
        self.processes = Processes(machine.guard, machine.account, lease)
        # The runtime's own programs, such as git, which may finish their work after a stop.
        self.helpers = Processes(machine.guard, machine.account, lease)
        # Packing the last checkpoint changes nothing outside the data folder, so it needs no lease.
        self.packers = Processes(machine.guard, machine.account, Lease(FOREVER))
        # This gets the outcome when a cancel, a stall or a drain stops the attempt.
        self.verdict: asyncio.Future[Finished] = asyncio.get_running_loop().create_future()
        self.concluded = False  # whether its processes are gone and its outcome is on disk
        self.last_command = 0
        self.mailbox = Mailbox()
        # These reach the mailbox once their attachments have been fetched.
        self.messages_with_files: asyncio.Queue[TaskMessage] = asyncio.Queue()
        self.checkpoint_requests = CheckpointRequests(self.spool)
        self._work_folders = machine.work_folders

    def renew(self, deadline: float) -> None:
        """Extend the lease, which also thaws whatever was frozen."""
        self.lease.renew(deadline)
        self.processes.pass_on_lease()
        self.helpers.pass_on_lease()

    def stop(self, verdict: Finished) -> None:
        """Have the attempt end with this outcome. Only the first call counts."""
        if not self.verdict.done():
            self.verdict.set_result(verdict)
            for group in (self.helpers, self.packers):
                group.wind_up(WIND_UP_SECONDS, _HUNG_SECONDS)

    def obey(self, command: Command) -> None:
        """Take in the store's next command."""
        self.last_command = command.number
        match command.WhichOneof("kind"):
            case "steer" if command.steer.attachments:
                self.messages_with_files.put_nowait(command.steer)
            case "steer":
                self.mailbox.add(command.steer)
            case "pause":
                self.stop(endings.released(command.pause.reason))
            case "checkpoint":
                self.checkpoint_requests.add(command.checkpoint)

    def recover(self) -> Finished | None:
        """Work out how an earlier process's attempt ended; None if its last report is spooled already."""
        try:
            return self._recover()
        except (OSError, DecodeError) as error:
            log.warning("an attempt's journal is damaged", path=str(self.journal.path), reason=str(error))
            return endings.lost("Its runtime restarted, and could not read what it had noted of the attempt.")

    def _recover(self) -> Finished | None:
        latest = self.spool.recover()
        if self.spool.finished:
            self.concluded = True
            return None
        if finished := self.journal.outcome():
            return finished
        finished = endings.lost("Its runtime restarted while it ran.")
        if "session" in latest:
            finished.session.CopyFrom(latest["session"].session)
        if "usage" in latest:
            finished.usage.CopyFrom(latest["usage"].usage)
        return finished

    def report_unsaved(self, error: NotSaved) -> None:
        """Tell the store that the work exists on this runtime alone, and why."""
        log.warning("the files could not be saved", reason=str(error))
        self.spool.add(Report(unsaved=Unsaved(message=str(error))))

    async def conclude(self, finished: Finished) -> None:
        """Write the outcome to disk, upload the final checkpoint, and only then report the outcome."""
        log.info("attempt ended", outcome=word(Outcome.DESCRIPTOR, finished.outcome), reason=finished.message)
        await self.spool.sync()
        with contextlib.suppress(OSError):  # A full disk must not keep the outcome from being sent.
            await self.journal.keep_outcome(finished)
        self.concluded = True
        if finished.work.checkpoint_id:
            try:
                await self._work_folders.upload(finished.work.checkpoint_id)
            except NotSaved as error:
                self.report_unsaved(error)
                finished.work.checkpoint_id = ""
        self.spool.add(Report(finished=finished))
