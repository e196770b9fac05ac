"""What the runtime does for a provider while its tool runs."""

import asyncio
import itertools
from collections.abc import Mapping, Sequence
from datetime import timedelta

from taskyard.core.text import headline
from taskyard.runtime_agent.attempts.attempt import Attempt
from taskyard.runtime_agent.providers import USAGE_COUNTERS, Job
from taskyard.runtime_agent.reports.masking import Masker
from taskyard.runtime_agent.reports.transcript import Transcript
from taskyard.runtime_agent.system.process import Process
from taskyard.runtime_agent.system.processes import Processes
from taskyard.v1 import log_pb2
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.runtime_stream_pb2 import Report, Session, Started

_USAGE_SECONDS = 0.1  # Figures that come faster than this are reported as one.
_ENTRIES_PER_TURN = 50  # One read can hold 100,000 lines, and heartbeats must not wait for them all.
_ACTION_CHARACTERS = 64 * 1024


class ToolHost:
    """Starts a provider's programs, and passes on their log, session and usage."""

    def __init__(
        self, attempt: Attempt, job: Job, processes: Processes, transcript: Transcript, masker: Masker
    ) -> None:
        self.session: Session | None = None
        self.progress = asyncio.Event()  # This is set when the tool has finished a call, or said something.
        self._attempt = attempt
        self._job = job
        self._processes = processes
        self._transcript = transcript
        self._masker = masker
        self._usage = Usage()
        self._earlier_usage = Usage()
        self._usage_timer: asyncio.TimerHandle | None = None
        self._entries = itertools.count(1)
        self._last_action = ""
        self._line_is_open = False
        self._active_at = attempt.lease.active()
        self._started_at: float | None = None

    @property
    def idle_seconds(self) -> float:
        """How long the tool has shown no activity, frozen time aside."""
        return self._attempt.lease.active() - self._active_at

    @property
    def last_action(self) -> str:
        """The tool's latest call or words, masked and shortened for a failure message."""
        return headline(self._masker.mask(self._last_action), 200)

    def for_errand(self, processes: Processes) -> "ToolHost":
        """A host whose programs count neither as the tool's start nor as its activity."""
        return ToolHost(self._attempt, self._job, processes, self._transcript, self._masker)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str]) -> Process:
        """Start a program in the work folder, with `env` added to the job's environment."""
        process = await self._processes.spawn(argv, self._job.cwd, {**self._job.env, **env})
        self.note_activity()
        if self._processes is self._attempt.processes:
            self.report_start()
        return process

    def report_start(self) -> None:
        """Tell the store that the attempt is running. Only the first call counts."""
        if self._started_at is None:
            self._started_at = self._attempt.lease.active()
            self._attempt.spool.add(Report(started=Started()))

    def begin_run(self) -> None:
        """The tool is about to start. What it reports is added to what its earlier runs here have spent."""
        self._earlier_usage.CopyFrom(self._usage)

    async def log(self, entry: log_pb2.LogEntry) -> None:
        """Add an entry to the log. It waits while a full disk has too many reports piled up in memory."""
        if entry.kind == log_pb2.LOG_KIND_TOOL_CALL:
            self.note_action(f"{entry.tool_name} {entry.text}")
        elif entry.kind == log_pb2.LOG_KIND_TEXT:
            self.note_action(self._last_action + entry.text if self._line_is_open else entry.text)
            self._line_is_open = entry.partial
        if entry.kind in (log_pb2.LOG_KIND_TOOL_RESULT, log_pb2.LOG_KIND_TEXT):
            self.progress.set()
        self._transcript.add(entry)
        if not next(self._entries) % _ENTRIES_PER_TURN:
            await asyncio.sleep(0)
        await self._attempt.spool.room()

    async def pin_session(self, session_id: str, resumed: bool) -> None:
        """Report the session's ID and write it to disk, so that a retry after a crash can resume it."""
        if self.session and self.session.session_id == session_id:
            return  # The tool runs again in this attempt, which is no news about how the session began.
        self.session = Session(session_id=session_id, resumed=resumed)
        self._attempt.spool.add(Report(session=self.session))
        self._transcript.add(log_pb2.LogEntry(kind=log_pb2.LOG_KIND_SESSION, text=session_id))
        await self._attempt.spool.sync()

    async def report_usage(self, usage: Usage) -> None:
        """Report the attempt's total usage so far."""
        self._usage = usage
        for name in USAGE_COUNTERS:
            setattr(usage, name, getattr(usage, name) + getattr(self._earlier_usage, name))
        if not self._usage_timer:
            self._usage_timer = asyncio.get_running_loop().call_later(_USAGE_SECONDS, self._spool_usage)

    def note_activity(self) -> None:
        """Start the stall timeout again."""
        self._active_at = self._attempt.lease.active()

    def note_action(self, action: str) -> None:
        """Remember what the tool is doing, for the message if it stalls."""
        if action and not action.isspace():
            self._last_action = action[:_ACTION_CHARACTERS]

    def total_usage(self) -> Usage:
        """Return what was spent until now. The caller reports it, so a pending report is dropped."""
        if self._usage_timer:
            self._usage_timer.cancel()
            self._usage_timer = None
        if self._started_at is not None:
            seconds = self._attempt.lease.active() - self._started_at
            self._usage.run_time.FromTimedelta(timedelta(seconds=max(seconds, 0)))
        return self._usage

    def _spool_usage(self) -> None:
        self._attempt.spool.add(Report(usage=self.total_usage()))
