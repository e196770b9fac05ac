"""Content that Git LFS holds. A commit has only a pointer to it, so it must be moved beside the commit.

A clone keeps the content of the repository's own commits, and Git LFS lets checkouts borrow it. A checkout
keeps what its agent added.
"""

import asyncio
import hashlib
import os
import re
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from taskyard.checkpoints import archives
from taskyard.runtime_agent.files import filters
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import Git, Runner
from taskyard.runtime_agent.system import beneath

_POINTER_BYTES = range(100, 1024)
_POINTER = re.compile(
    rb"^(\w+) blob \d+\nversion https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n", re.M
)
_STORE = 'mkdir -p "${1%/*}" && cat > "$2" && mv -f "$2" "$1"'


@dataclass(frozen=True)
class Pointer:
    """A file in a commit that stands for content with this SHA-256 digest."""

    path: str
    blob: str
    digest: str


@dataclass(frozen=True)
class Contents:
    """The LFS content of one repository: the folder `lfs` in its git data."""

    top: Path  # No link is followed below this folder, which a tool cannot replace.
    folder: Path
    writer: Runner

    @classmethod
    def of(cls, checkout: Checkout) -> "Contents":
        """The content that a checkout holds itself."""
        return cls(checkout.git_top, checkout.git_dir / "lfs", checkout.git.runner)

    def has(self, digest: str) -> bool:
        """Whether there is a file for this digest. `open` also checks it."""
        return os.path.isfile(self._path(digest))  # noqa: PTH113

    def open(self, digest: str) -> IO[bytes] | None:
        """Open the content for reading, unless it is missing or damaged."""
        try:
            file = beneath.open_file(self.top, self._path(digest))
        except OSError:
            return None
        return _if_whole(file, digest)

    async def add(self, digest: str, file: IO[bytes]) -> None:
        """Store content whose digest has been checked."""
        path = self._path(digest)
        draft = path.with_name(f"draft-{secrets.token_hex(4)}")
        await self.writer.run("sh", "-c", _STORE, "sh", path, draft, stdin=file)

    def _path(self, digest: str) -> Path:
        return self.folder / "objects" / digest[:2] / digest[2:4] / digest


async def pointers_among(git: Git, blobs: Sequence[tuple[str, str]]) -> list[Pointer]:
    """The pointers among these objects, each of which is given with its path."""
    paths = dict(blobs)
    if not paths:
        return []
    sizes = await git.text("cat-file", "--batch-check", stdin="\n".join(paths).encode())
    small = [name for name, size in re.findall(r"(\w+) blob (\d+)", sizes) if int(size) in _POINTER_BYTES]
    found = _POINTER.findall(await git.run("cat-file", "--batch", stdin="\n".join(small).encode()))
    pairs = [(blob.decode(), digest.decode()) for blob, digest in found]
    return [Pointer(paths[blob], blob, digest) for blob, digest in pairs if blob in paths]


async def added(checkout: Checkout, tip: str, *others: str) -> list[Pointer]:
    """The pointers in the commits that lead to `tip` but not to `others`, oldest first."""
    git = checkout.git
    if not (checkout.git_dir / "lfs").exists() and "lfs" not in await filters.asked_for(git, tip):
        return []
    span = (tip, "--not", *filter(None, others))
    listing = await git.run("rev-list", "--objects", "--reverse", "--missing=allow-any", *span, "--")
    entries = (line.partition(" ") for line in os.fsdecode(listing).split("\n"))
    return await pointers_among(git, [(name, path) for name, _, path in entries if path])


async def copy(pointers: Iterable[Pointer], sources: Sequence[Contents], target: Contents) -> list[Pointer]:
    """Give `target` the content that it lacks, and return the pointers for which no source has any."""
    missing = []
    for pointer in pointers:
        if target.has(pointer.digest):
            continue
        if file := await asyncio.to_thread(_first, sources, pointer.digest):
            with file:
                await target.add(pointer.digest, file)
        else:
            missing.append(pointer)
    return missing


async def download(git: Git, remote: Sequence[str], pointers: Sequence[Pointer], index: Path) -> None:
    """Have Git LFS fetch exactly this content. `index` is a free path at which `git` may write."""
    # Git LFS fetches by commit. One of only these files spares it from reading a whole, maybe partial, tree.
    editor = git.with_index(index).with_environment(
        **{f"GIT_{role}_{part}": "Taskyard" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    )
    entries = "".join(f"100644 {pointer.blob}\t{pointer.path}\0" for pointer in pointers)
    try:
        await editor.run("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
        commit = await editor.text("commit-tree", "-m", "Fetch", await editor.text("write-tree"))
    finally:
        await git.runner.run("rm", "-f", index)
    await git.run("lfs", "fetch", *remote, commit)


def pack(pointers: Iterable[Pointer], sources: Sequence[Contents], target: Path, max_bytes: int) -> None:
    """Write a zip archive of the content that the sources have. It stops once it is past `max_bytes`."""
    with zipfile.ZipFile(target, "w") as archive:
        for digest in dict.fromkeys(pointer.digest for pointer in pointers):
            if target.stat().st_size <= max_bytes and (file := _first(sources, digest)):
                with file, archive.open(digest, "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)


async def unpack(source: IO[bytes], target: Contents, spool: Path) -> None:
    """Store the content of an archive that `pack` wrote."""
    for digest, content in archives.files_in(source):
        if re.fullmatch("[0-9a-f]{64}", digest) and not target.has(digest):
            with tempfile.TemporaryFile(dir=spool) as file:
                await asyncio.to_thread(file.writelines, content)
                if not await asyncio.to_thread(_if_whole, file, digest):
                    raise ProgramFailed(f"the LFS content {digest[:12]} is damaged")
                await target.add(digest, file)


def missing_content(pointers: Sequence[Pointer], why: str) -> ProgramFailed:
    """The failure that names the files whose content cannot be had."""
    others = f" and {len(pointers) - 1} more" if len(pointers) > 1 else ""
    return ProgramFailed(f"the LFS content of {pointers[0].path}{others} is missing ({why})")


def _first(sources: Sequence[Contents], digest: str) -> IO[bytes] | None:
    return next(filter(None, (source.open(digest) for source in sources)), None)


def _if_whole(file: IO[bytes], digest: str) -> IO[bytes] | None:
    """Return the file, ready for a program to read from its start, if it has this digest. Else close it."""
    with suppress(OSError):
        file.seek(0)
        if hashlib.file_digest(file, "sha256").hexdigest() == digest:  # type: ignore[call-overload]
            file.seek(0)
            os.lseek(file.fileno(), 0, os.SEEK_SET)
            return file
    file.close()
    return None
