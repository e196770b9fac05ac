"""The files of a diff, as pages list them. Names and totals are git's own; the lines come from the patch."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from taskyard.core import limits, patches
from taskyard.core.patches import Hunk, Section
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.work_pb2 import FileChange, GetChangedFilesRequest, GetDiffRequest

_LARGE_LINES = 1000
_LARGE_BYTES = 200 * limits.KIB
_TREE_LEVELS = 40  # A page draws each level by recursion, so folders below these share one entry.
_MODES = {"100644": "a plain file", "100755": "executable", "120000": "a link", "160000": "a submodule"}


@dataclass(frozen=True)
class Version:
    """Names one stored diff: a task's own changes, or with `total` all that its branch changes."""

    task: str
    checkpoint_id: str = ""  # By default the task's latest.
    total: bool = True


@dataclass(frozen=True)
class File:
    """One changed file. It has no sections if the patch was cut before it."""

    change: FileChange
    sections: Sequence[Section]
    remark: str = ""
    compared: list[Hunk] | None = None  # If set, these are shown in place of the sections' lines.

    def hunks(self) -> list[Hunk]:
        """Its lines."""
        if self.compared is not None:
            return self.compared
        return [hunk for section in self.sections for hunk in section.hunks()]

    @property
    def size(self) -> int:
        """How many of its lines changed."""
        return self.change.insertions + self.change.deletions

    @property
    def is_large(self) -> bool:
        """Whether it is too long to be shown unasked."""
        stored = sum(len(section.body) for section in self.sections)
        return self.size > _LARGE_LINES or (self.compared is None and stored > _LARGE_BYTES)

    @property
    def notes(self) -> list[str]:
        """Facts about it that its lines do not show, such as that it is new."""
        found = [f"renamed from {self.change.old_path}"] if self.change.old_path else []
        for section in self.sections if self.compared is None else ():
            found += [f"{word} file" for word in ("new", "deleted") if section.header(f"{word} file")]
            mode = section.header("new mode") or section.header("new file mode").removeprefix("100644")
            found += [f"now {_MODES.get(mode, mode)}"] if mode else []
        return found + ["binary"] * self.change.binary + [self.remark] * bool(self.remark)


@dataclass(frozen=True)
class Diff:
    """Changed files, in the order of their tree."""

    files: list[File]
    is_cut: bool = False

    @property
    def lacking(self) -> int:
        """How many binary files the patch names without their content."""
        return sum(section.lacks_content for file in self.files for section in file.sections)


@dataclass
class Folder:
    """A folder in the tree of changed files. Each file comes with its place in the diff."""

    folders: dict[str, "Folder"] = field(default_factory=dict)
    files: list[tuple[int, File]] = field(default_factory=list)


async def patch_pieces(api: Api, version: Version) -> AsyncIterator[bytes]:
    """A version's patch, a page at a time."""
    order = GetDiffRequest(**vars(version))
    while True:
        answer = await api.call(order)
        yield answer.patch
        if not answer.next_page_token:
            return
        order.page_token = answer.next_page_token


async def load(api: Api, version: Version) -> Diff:
    """Read a diff from the store."""

    async def whole_patch() -> bytes:
        return b"".join([piece async for piece in patch_pieces(api, version)])

    listed, patch = await together(_listing(api, version), whole_patch())
    by_path = await asyncio.to_thread(_sections, patch)
    return Diff(in_order([File(each, by_path.get(each.path, ())) for each in listed]), patches.is_cut(patch))


def tree(files: Sequence[tuple[int, File]]) -> Folder:
    """Arrange numbered files by folder. A folder that holds only another shares its entry."""
    top = Folder()
    for entry in files:
        folder = top
        for name in filter(None, entry[1].change.path.rpartition("/")[0].split("/", _TREE_LEVELS)):
            folder = folder.folders.setdefault(name, Folder())
        folder.files.append(entry)
    return _joined(top)


def _joined(folder: Folder) -> Folder:
    joined = Folder(files=folder.files)
    for first_name, first in folder.folders.items():
        name, inner = first_name, first
        while len(inner.folders) == 1 and not inner.files:
            [(below, inner)] = inner.folders.items()
            name += f"/{below}"
        joined.folders[name] = _joined(inner)
    return joined


async def _listing(api: Api, version: Version) -> list[FileChange]:
    order, files = GetChangedFilesRequest(**vars(version)), []
    while True:
        answer = await api.call(order)
        files += answer.files
        if not answer.next_page_token:
            return files
        order.page_token = answer.next_page_token


# A page fetches its files' lines in several requests, each of which needs the same patch.
@lru_cache(maxsize=4)
def _sections(patch: bytes) -> dict[str, list[Section]]:
    by_path = defaultdict(list)
    for section in patches.sections(patch):
        by_path[section.path].append(section)
    return dict(by_path)


def in_order(files: list[File]) -> list[File]:
    """Sort files as a tree lists them, with folders first."""

    def place(file: File) -> list[tuple[bool, str]]:
        *folders, name = file.change.path.split("/")
        return [*((False, folder) for folder in folders), (True, name)]

    return sorted(files, key=place)
