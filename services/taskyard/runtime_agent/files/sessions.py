"""One session's files, as a part of a checkpoint: a zip archive, which can hold no link to elsewhere."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

PART = "session"


@dataclass(frozen=True)
class SessionFiles:
    """A folder that holds one exported session and nothing else."""

    provider: str
    session_id: str
    path: Path

    def digest(self) -> str:
        digest = hashlib.sha256(self.session_id.encode())
        for name, path in self._files():
            with path.open("rb") as file:
                digest.update(f"{name!a}".encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def pack(self, target: Path) -> None:
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, path in self._files():
                archive.write(path, name)

    def unpack(self, source: IO[bytes]) -> None:
        with zipfile.ZipFile(source) as archive:
            archive.extractall(self.path)  # drops `..` and leading slashes from names

    def _files(self) -> list[tuple[str, Path]]:
        paths = (path for path in self.path.rglob("*") if path.is_file() and not path.is_symlink())
        return sorted((str(path.relative_to(self.path)), path) for path in paths)
