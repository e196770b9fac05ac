"""Reading the parts of a checkpoint that are zip archives.

A part's digest shows that it is what its writer sent, but not that the writer was sound.
"""

import errno
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from taskyard.core import limits
from taskyard.core.errors import DataLoss
from taskyard.core.text import format_size, headline

# With any other method, one small read can unpack to gigabytes in memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# Python has no one error for a damaged archive. RuntimeError stands for encryption and for unknown features.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError)


def files_in(part: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
    """The name of each file in an archive, and its content in pieces. Both iterators may raise DataLoss."""
    most = part.seek(0, os.SEEK_END) + limits.UNPACKED_GROWTH_BYTES
    with _reading():
        archive = zipfile.ZipFile(part)
    with archive:
        # No file is read beyond the size that is stated for it.
        if (size := sum(member.file_size for member in archive.infolist())) > most:
            raise DataLoss(f"An archive in the checkpoint would unpack to {format_size(size)}.")
        for member in archive.infolist():
            if not member.filename.endswith("/"):
                yield member.filename, _content(archive, member)


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with _reading():
        if member.compress_type not in _METHODS:
            raise ValueError("it is compressed in an unknown way")
        with archive.open(member) as file:
            while piece := file.read(limits.CHUNK_BYTES):
                yield piece


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # A wrong offset makes a seek fail with EINVAL. Any other such error is the disk's.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        cause = headline(str(error)) or "it ends early"
        raise DataLoss(f"An archive in the checkpoint is damaged ({cause}).") from error
