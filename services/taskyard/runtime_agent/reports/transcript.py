"""An attempt's log: masked, kept within its limits, and spooled in batches."""

import asyncio
import time

from taskyard.core import limits
from taskyard.core.text import format_size, shorten
from taskyard.runtime_agent.reports.masking import Masker
from taskyard.runtime_agent.reports.spool import Spool
from taskyard.v1.log_pb2 import (
    LOG_KIND_NOTICE,
    LOG_KIND_RESULT,
    LOG_KIND_SESSION,
    LOG_KIND_STDERR,
    LogEntry,
)
from taskyard.v1.runtime_stream_pb2 import Report

_BATCH_SECONDS = 0.1
_BATCH_BYTES = 128 * limits.KIB
_NAME_BYTES = 256
# These still pass once the log is full, within a small allowance of their own.
_ESSENTIAL = (LOG_KIND_SESSION, LOG_KIND_RESULT, LOG_KIND_NOTICE)
_ESSENTIAL_BYTES = limits.MIB


class Transcript:
    """Turns log entries into an attempt's log reports."""

    def __init__(self, spool: Spool, masker: Masker) -> None:
        self._spool = spool
        self._masker = masker
        self._batch = Report()
        self._batch_bytes = 0
        self._room = limits.LOG_BYTES_PER_ATTEMPT
        self._full = False
        self._timer: asyncio.TimerHandle | None = None
        self._held: LogEntry | None = None  # the end of a partial entry, which may begin a secret

    def add(self, entry: LogEntry) -> None:
        """Log the entry. The end of a partial one is held back while it may be the start of a secret."""
        if self._held and entry.kind == self._held.kind:
            entry.text, self._held = self._held.text + entry.text, None
        elif entry.kind != LOG_KIND_STDERR:  # Standard error can interrupt a sentence without ending it.
            self._release_held()
        if entry.partial:
            self._release_held()
            entry.text, rest = self._masker.split(entry.text)
            self._held = LogEntry(kind=entry.kind, text=rest, partial=True) if rest else None
        if entry.text or not entry.partial:
            self._admit(entry)

    def notice(self, text: str, is_error: bool = False) -> None:
        """Log a sentence of the runtime's own."""
        self.add(LogEntry(kind=LOG_KIND_NOTICE, text=text, is_error=is_error))

    def flush(self) -> None:
        """Spool all that is held back, once the tool can add nothing more."""
        self._release_held()
        self._spool_batch()

    def _release_held(self) -> None:
        if self._held:
            self._admit(self._held)
            self._held = None

    def _admit(self, entry: LogEntry) -> None:
        if self._room <= 0 and not self._full:
            self._full, self._room = True, _ESSENTIAL_BYTES
            limit = format_size(limits.LOG_BYTES_PER_ATTEMPT)
            text = f"The log reached its limit of {limit}. The tool works on, but its output is left out."
            self._admit(LogEntry(kind=LOG_KIND_NOTICE, text=text))
        if self._full and (entry.kind not in _ESSENTIAL or self._room <= 0):
            return
        kept = self._batch.log.entries.add()
        kept.CopyFrom(entry)
        kept.text = shorten(self._masker.mask(entry.text), limits.LOG_ENTRY_BYTES)
        if entry.tool_name or entry.tool_call_id:
            kept.tool_name = shorten(self._masker.mask(entry.tool_name), _NAME_BYTES)
            kept.tool_call_id = shorten(self._masker.mask(entry.tool_call_id), _NAME_BYTES)
        kept.time.seconds, kept.time.nanos = divmod(time.time_ns(), 10**9)
        size = kept.ByteSize()
        self._room -= size
        self._batch_bytes += size
        if self._batch_bytes >= _BATCH_BYTES:
            self._spool_batch()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._spool_batch)

    def _spool_batch(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._batch_bytes:
            self._spool.add(self._batch)
        self._batch, self._batch_bytes, self._timer = Report(), 0, None
