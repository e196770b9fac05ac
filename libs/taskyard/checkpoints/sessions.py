"""One session's files, as a part of a checkpoint: a zip archive, which can hold no link to elsewhere."""

import errno
import hashlib
import os
import shutil
import stat
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import IO

from taskyard.checkpoints import archives
from taskyard.core.errors import DataLoss
from taskyard.core.text import headline

PART = "session"

_DEEPEST = 100  # Python walks folders by recursion.
_BAD_NAME = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EILSEQ)


@dataclass(frozen=True)
class SessionFiles:
    """A folder that holds one exported session and nothing else."""

    provider: str
    session_id: str
    path: Path

    def digest(self) -> str:
        """A digest of the session's ID and files, by which a change is noticed."""
        digests = sorted((name, hashlib.file_digest(file, "sha256").digest()) for name, file in self._files())
        return hashlib.sha256(ascii((self.session_id, digests)).encode()).hexdigest()

    def pack(self, target: Path) -> None:
        """Write the files to a zip archive."""
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, file in self._files():
                with archive.open(name, "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)

    def unpack(self, source: IO[bytes]) -> None:
        """Fill the folder from an archive that `pack` wrote. A bad one raises DataLoss and leaves none."""
        try:
            for name, content in archives.files_in(source):
                self._write(name, content)
        except DataLoss:
            shutil.rmtree(self.path, ignore_errors=True)
            raise

    def _write(self, name: str, content: Iterator[bytes]) -> None:
        refusal = DataLoss(
            f"The session in the checkpoint has a file that cannot be named {headline(name)!r}."
        )
        steps = [step for step in name.split("/") if step not in ("", ".", "..")]
        if not 0 < len(steps) <= _DEEPEST:
            raise refusal
        path = self.path.joinpath(*steps)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(content)
        except OSError as error:
            if error.errno in _BAD_NAME:
                raise refusal from error
            raise

    def _files(self) -> Iterator[tuple[str, BufferedReader]]:
        """Never through a link, even one that a running tool slips in, for the runtime may be root."""
        for folder, _, names, folder_fd in os.fwalk(self.path):
            for name in names:
                if stat.S_ISREG(os.lstat(name, dir_fd=folder_fd).st_mode):
                    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder_fd)
                    with os.fdopen(descriptor, "rb") as file:
                        yield str(Path(folder, name).relative_to(self.path)), file
