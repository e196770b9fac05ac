"""Copying a session between a tool's own files and a folder, for tools that keep each one in plain files."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar


def is_plain_name(text: str) -> bool:
    """Whether a session's ID is harmless as a file name, in a glob and as an argument."""
    return re.fullmatch(r"\w[\w.:-]{0,199}", text, re.ASCII) is not None


@dataclass(frozen=True)
class Site:
    """Where a tool runs, and how its user's files are opened: on a runtime, or in a person's clone."""

    cwd: Path
    home: Path
    env: Mapping[str, str]
    open: Callable[[Path], BinaryIO]
    create: Callable[[Path], BinaryIO]  # This makes or replaces a private file, and any folders above it.

    def tool_home(self, variable: str, default: str) -> Path:
        """The folder that a tool's own variable names, or else its usual one under HOME."""
        return self.cwd / self.env[variable] if self.env.get(variable) else self.home / default


class Layout(ABC):
    """Where one tool keeps its sessions. Each method takes only an ID that `is_plain_name` accepts."""

    # Patterns for the files whose lines pass through `relocate` when a session is imported.
    relocated_files: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """A folder, and the paths under it that belong to the session."""

    @abstractmethod
    def folder(self, site: Site, session_id: str) -> Path:
        """Where the tool, started in the site's working folder, looks for those paths."""

    @abstractmethod
    def open_command(self, site: Site, session_id: str) -> list[str]:
        """The command with which a person continues the session at a terminal."""

    def relocate(self, site: Site, session_id: str, line: bytes) -> bytes:
        """Adapt a line that names the folder that the session worked in."""
        return line

    def register(self, site: Site, session_id: str) -> None:  # noqa: B027 (most tools need nothing)
        """Do whatever else the tool needs to find an imported session."""

    def export_to(self, site: Site, session_id: str, folder: Path) -> bool:
        """Copy the session's files into a folder. False if it has none."""
        top, paths = self.files(site, session_id)
        files = _plain_files(paths)
        for path in files:
            copy = folder / path.relative_to(top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with site.open(path) as source, copy.open("wb") as target:
                target.writelines(_whole_lines(source) if path.suffix == ".jsonl" else source)
        return bool(files)

    def import_from(self, site: Site, session_id: str, folder: Path) -> bool:
        """Copy an exported session to where the tool looks for it, with its paths adapted."""
        top = self.folder(site, session_id)
        files = _plain_files(folder.rglob("*"))
        for path in files:
            relocated = any(path.match(pattern) for pattern in self.relocated_files)
            with path.open("rb") as source, site.create(top / path.relative_to(folder)) as target:
                target.writelines(
                    self.relocate(site, session_id, line) if relocated else line for line in source
                )
        if files:
            self.register(site, session_id)
        return bool(files)


def newest(paths: Iterable[Path]) -> Path | None:
    """The file that was written last. A session that ran in several folders has a copy for each."""
    return max(paths, key=lambda path: path.stat().st_mtime, default=None)


def record_in(line: bytes) -> dict[str, Any]:
    """The JSON object that a line holds; empty if it holds anything else."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def amended(line: bytes, path: str, value: object) -> bytes:
    """A line of JSON with a new value at a dotted path, if it has one there."""
    *steps, last = path.split(".")
    parent: Any = (record := record_in(line))
    for step in steps:
        parent = parent.get(step) if isinstance(parent, dict) else None
    if not isinstance(parent, dict) or parent.get(last, value) == value:
        return line
    parent[last] = value
    return json.dumps(record).encode() + b"\n"


def _plain_files(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and not path.is_symlink()]


def _whole_lines(file: BinaryIO) -> Iterable[bytes]:
    """Leave out a last record that the running tool has only begun to write."""
    return (line for line in file if line.endswith(b"\n") or record_in(line))
