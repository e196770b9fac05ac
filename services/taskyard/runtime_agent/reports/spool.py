"""An attempt's reports, kept on disk and in order until the store has committed them.

The file starts with the last acknowledged sequence. Each record is a length, a checksum and a `Report`.
"""

import asyncio
import contextlib
import os
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError

from taskyard.core.limits import MIB
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.log_pb2 import LOG_KIND_NOTICE, LogEntry
from taskyard.v1.runtime_stream_pb2 import LogBatch, Report

_ACKNOWLEDGED = struct.Struct("<q")
_FRAME = struct.Struct("<II")
_MEMORY_BYTES = MIB  # The tool has to wait once a full disk has refused this much.
# A power cut can take records that were sent already, and their numbers must not be used again.
_RESTART_GAP = 1_000_000


@dataclass(slots=True)
class _Record:
    sequence: int
    size: int
    offset: int = 0
    unwritten: bytes | None = None


def _read_records(file: BinaryIO) -> Iterator[bytes]:
    while len(frame := file.read(_FRAME.size)) == _FRAME.size:
        size, checksum = _FRAME.unpack(frame)
        if not 0 < size <= 16 * MIB or zlib.crc32(data := file.read(size)) != checksum:
            return  # A crash cut the last write short.
        yield data


class Spool:
    """A queue of reports that is backed by a file.

    While the disk refuses them, reports wait in memory, and are sent all the same.
    """

    def __init__(self, path: Path, attempt: AttemptRef, on_news: Callable[[], None]) -> None:
        self.unsent_bytes = 0
        self.unanswered_bytes = 0
        self.finished = False
        self._path = path
        self._attempt = attempt
        self._on_news = on_news
        self._file: int | None = None
        self._end = _ACKNOWLEDGED.size
        self._sequence = 0
        self._unsent: deque[_Record] = deque()
        self._unanswered: deque[_Record] = deque()
        self._unwritten: deque[_Record] = deque()
        self._shrunk = asyncio.Event()

    @property
    def delivered(self) -> bool:
        """Whether the store has committed every report, including the last."""
        return self.finished and not self._unsent and not self._unanswered

    def recover(self) -> dict[str, Report]:
        """Take up what an earlier process left, and return its latest report of each kind."""
        latest: dict[str, Report] = {}
        try:
            self._read_back(latest)
        finally:
            self._sequence += _RESTART_GAP
        self.finished = "finished" in latest
        return latest

    def _read_back(self, latest: dict[str, Report]) -> None:
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            (acknowledged,) = _ACKNOWLEDGED.unpack(
                file.read(_ACKNOWLEDGED.size).ljust(_ACKNOWLEDGED.size, b"\0")
            )
            self._sequence = acknowledged
            for data in _read_records(file):
                report = Report.FromString(data)
                latest[report.WhichOneof("news") or ""] = report
                if report.sequence > acknowledged:
                    self._sequence = report.sequence
                    self._queue(_Record(report.sequence, len(data), self._end + _FRAME.size))
                self._end += _FRAME.size + len(data)

    def add(self, report: Report) -> None:
        """Number the report, write it down, and queue it to be sent."""
        self._sequence += 1
        report.attempt.CopyFrom(self._attempt)
        report.sequence = self._sequence
        self.finished = report.HasField("finished")
        data = report.SerializeToString()
        record = _Record(self._sequence, len(data), unwritten=data)
        self._queue(record)
        self._unwritten.append(record)
        self._write()
        self._on_news()

    async def sync(self) -> None:
        """Make what was added so far survive a power cut, if the disk allows."""
        self._write()
        with contextlib.suppress(OSError):
            if self._file is not None:
                await asyncio.to_thread(os.fsync, self._file)

    async def room(self) -> None:
        """Wait until few enough reports are held in memory for want of disk."""
        while self._unwritten and sum(record.size for record in self._unwritten) > _MEMORY_BYTES:
            self._shrunk.clear()
            await self._shrunk.wait()

    def take(self) -> Report:
        """The next report to send. There is one while `unsent_bytes` is not zero."""
        record = self._unsent.popleft()
        self._unanswered.append(record)
        self.unsent_bytes -= record.size
        self.unanswered_bytes += record.size
        with contextlib.suppress(OSError, DecodeError):
            report = Report.FromString(record.unwritten or os.pread(self._open(), record.size, record.offset))
            if report.sequence == record.sequence:
                return report
        lost = LogEntry(kind=LOG_KIND_NOTICE, text="A report could not be read from the runtime's disk.")
        lost.time.GetCurrentTime()
        return Report(attempt=self._attempt, sequence=record.sequence, log=LogBatch(entries=[lost]))

    def acknowledge(self, sequence: int) -> None:
        """Forget the reports up to this number, which the store has committed."""
        while self._unanswered and self._unanswered[0].sequence <= sequence:
            record = self._unanswered.popleft()
            self.unanswered_bytes -= record.size
            if record.unwritten:
                self._unwritten.popleft()
                self._shrunk.set()
            elif not self.delivered:  # This only spares a restart from sending it all again.
                with contextlib.suppress(OSError):
                    os.pwrite(self._open(), _ACKNOWLEDGED.pack(record.sequence), 0)

    def rewind(self) -> None:
        """Send again whatever a broken stream left unanswered."""
        self._unsent.extendleft(reversed(self._unanswered))
        self._unanswered.clear()
        self.unsent_bytes += self.unanswered_bytes
        self.unanswered_bytes = 0

    def close(self) -> None:
        """Close the file, which stays on disk."""
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _open(self) -> int:
        if self._file is None:
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        return self._file

    def _queue(self, record: _Record) -> None:
        self._unsent.append(record)
        self.unsent_bytes += record.size

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while self._unwritten and (data := self._unwritten[0].unwritten):
                framed = _FRAME.pack(len(data), zlib.crc32(data)) + data
                if os.pwrite(self._open(), framed, self._end) < len(framed):
                    return
                record = self._unwritten.popleft()
                record.offset, record.unwritten = self._end + _FRAME.size, None
                self._end += len(framed)
                self._shrunk.set()
