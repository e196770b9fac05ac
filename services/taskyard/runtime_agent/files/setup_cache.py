"""`cache`: keeping what a set-up command made, so that the next new folder can start from it.

An entry is a folder in `caches/` that only the runtime can read, with a tar archive and its description.
No task can poison another's cache: an entry is made only from the base branch, in a new folder and before
any agent has run there, it never changes afterwards, and each folder gets a copy of its own.
"""

import asyncio
import hashlib
import json
import mmap
import os
import secrets
import shutil
import tarfile
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from taskyard.runtime_agent.files import cache_inputs, disk, listed_paths, worktree
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed, trying_to
from taskyard.runtime_agent.files.folder import Folder
from taskyard.v1.repository_pb2 import Repository

_SETTING = "cache"
_ARCHIVE = "files.tar"
_DESCRIPTION = "entry.json"
_HEADER_CHECKSUM = slice(148, 156)


class Entry(BaseModel):
    """What is known about one archive."""

    size: int
    # Something that the set-up made outside the cached paths. If there is any, it must run again.
    uncached: str = ""
    # Where the archive names the folder that it was made in, as a Python virtual environment does.
    line_id_offsets: list[int] = []


class SetupCache:
    """The cache of one checkout, for one attempt."""

    def __init__(
        self,
        context: FilesContext,
        folder: Folder,
        repository: Repository,
        checkout: Checkout,
        say: Callable[[str], None],
    ) -> None:
        self._say = say
        self._context = context
        self._folder = folder
        self._repository = repository
        self._checkout = checkout
        self._line_id = folder.line.path.name.encode()
        self._to_make: Path | None = None
        self._git_settings_before = b""

    async def fill(self, set_up: Callable[[], Awaitable[None]]) -> None:
        """Fill the cached paths: from an entry if one fits, or else with `set_up`, keeping its result."""
        with trying_to(f"use the cache of {self._checkout.name}"):
            if not await self._restore():
                await set_up()
                await self._save()

    async def _restore(self) -> bool:
        """Fill the cached paths if an entry fits. Returns whether that makes the set-up unnecessary."""
        checkout, paths = self._checkout, self._paths()
        await listed_paths.refuse_tracked(checkout, paths, _SETTING)
        if self._existing():
            return False
        is_pristine = await self._is_pristine()
        place = self._context.caches / await self._key(
            "HEAD" if is_pristine else (await worktree.snapshot(checkout)).tree
        )
        if place.exists():
            try:
                return await self._unpack(place)
            except (ProgramFailed, OSError, ValueError) as error:
                self._say(f"The cache of {checkout.name} cannot be used, and is dropped: {error}.")
                await checkout.git.runner.run("rm", "-rf", "--", *paths, cwd=checkout.path)
                await disk.remove(place)
        if is_pristine:
            self._to_make, self._git_settings_before = place, await self._git_settings()
        return False

    async def _save(self) -> None:
        """Keep what the set-up has just made, if this folder may. A failure is only a notice."""
        if not (paths := self._existing()) or not self._to_make or self._to_make.exists():
            return
        draft = self._context.caches / f"draft-{secrets.token_hex(8)}"
        try:
            draft.mkdir(mode=0o700)
            with (draft / _ARCHIVE).open("wb") as archive:
                command = ("tar", "-c", "-f", "-", *(f"./{path}" for path in paths))
                await self._checkout.git.runner.run(*command, sink=archive.write, cwd=self._checkout.path)
            offsets = await asyncio.to_thread(_offsets, draft / _ARCHIVE, self._line_id)
            entry = Entry(
                size=(draft / _ARCHIVE).stat().st_size,
                uncached=await self._uncached(paths),
                line_id_offsets=offsets,
            )
            (draft / _DESCRIPTION).write_text(entry.model_dump_json(), encoding="utf-8")
            with suppress(OSError):  # Another folder was quicker to make the same entry.
                draft.rename(self._to_make)
            self._say(f"Cached {', '.join(paths)} of {self._checkout.name}.")
        except (ProgramFailed, OSError) as error:
            self._say(f"Nothing of {self._checkout.name} was cached: {error}.")
        finally:
            await disk.remove(draft)

    def _paths(self) -> list[str]:
        return [listed_paths.within(self._checkout.path, path, _SETTING) for path in self._repository.cache]

    def _existing(self) -> list[str]:
        return [path for path in self._paths() if (self._checkout.path / path).exists()]

    async def _is_pristine(self) -> bool:
        """Whether the folder holds the base branch and nothing that any task has written."""
        clone = self._context.clones.of(self._repository.url)
        files = self._folder.assignment.files
        if not self._folder.is_new or files.checkpoints or files.inputs or files.start_commits:
            return False
        return await clone.git.contains(
            await clone.tip(self._repository.base_branch), await self._checkout.head()
        )

    async def _key(self, tree: str) -> str:
        """The name of the entry for these files. It covers all else that a set-up can be influenced by."""
        repository, agent = self._repository, self._folder.assignment.agent
        influences = [
            *(repository.url, repository.name, repository.setup, [*repository.cache], [*repository.sparse]),
            *(repository.hooks, self._checkout.state.copied, len(self._line_id)),
            *(dict(agent.env), sorted(agent.secrets), agent.sandbox.SerializeToString().hex()),
            await cache_inputs.digest(self._checkout.git, tree, repository),
        ]
        return hashlib.sha256(json.dumps(influences, sort_keys=True).encode()).hexdigest()[:32]

    async def _unpack(self, place: Path) -> bool:
        name = self._checkout.name
        entry = Entry.model_validate_json((place / _DESCRIPTION).read_bytes())
        if (place / _ARCHIVE).stat().st_size != entry.size:  # Tar does not notice every cut.
            raise ValueError("its archive is not whole")
        os.utime(place)  # Clean-up goes by this time.
        with await asyncio.to_thread(self._adapted, place / _ARCHIVE, entry.line_id_offsets) as archive:
            await self._checkout.git.runner.run(
                "tar", "-x", "-p", "-f", "-", stdin=archive, cwd=self._checkout.path
            )
        if entry.uncached:
            self._say(
                f"Restored the cache of {name}. Its set-up runs all the same, because it also changes "
                f"{entry.uncached}, which is not cached."
            )
        else:
            self._say(f"Restored the cache of {name}, so its set-up need not run.")
        return not entry.uncached

    def _adapted(self, archive: Path, offsets: list[int]) -> IO[bytes]:
        """Open the archive, or a copy in which paths of the folder that it was made in lead to this one."""
        if not offsets:
            return archive.open("rb")
        copy = tempfile.TemporaryFile(dir=self._context.caches)  # noqa: SIM115
        with archive.open("rb") as original:
            shutil.copyfileobj(original, copy)
        copy.flush()
        with mmap.mmap(copy.fileno(), 0) as data:
            for offset in offsets:
                _overwrite(data, offset, self._line_id)
        copy.seek(0)
        return copy

    async def _uncached(self, paths: list[str]) -> str:
        """One thing that the set-up changed outside the cached paths. Empty if there is none."""
        if await self._git_settings() != self._git_settings_before:
            return "git's settings or hooks"
        known = {self._checkout.path / path for path in (*paths, *self._checkout.state.copied)}
        options = (
            "-z",
            "--ignored=matching",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=dirty",
        )
        for each in self._checkout.with_submodules():
            for entry in await each.git.paths("status", *options):
                changed = each.path / entry[3:]
                if known.isdisjoint([changed, *changed.parents]):
                    return str(changed.relative_to(self._checkout.path))
        return ""

    async def _git_settings(self) -> bytes:
        """Something that changes when they do. Hooks count only for a repository that runs them."""
        listing = "cat config; ls -lR hooks; true" if self._repository.hooks else "grep -iv hookspath config"
        return await self._checkout.git.runner.run("sh", "-c", listing, cwd=self._checkout.git_dir)


def _offsets(file: Path, text: bytes) -> list[int]:
    offsets: list[int] = []
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        offset = data.find(text)
        while offset >= 0:
            offsets.append(offset)
            offset = data.find(text, offset + len(text))
    return offsets


def _overwrite(archive: mmap.mmap, offset: int, text: bytes) -> None:
    """Change bytes of a tar archive. If they are in a header, as a link's target is, mend its checksum."""
    start = offset - offset % tarfile.BLOCKSIZE
    block = slice(start, start + tarfile.BLOCKSIZE)
    is_header = archive[block][_HEADER_CHECKSUM].startswith(_checksum(archive[block]))
    archive[offset : offset + len(text)] = text
    if is_header:
        checksum = _checksum(archive[block])
        archive[start + _HEADER_CHECKSUM.start : start + _HEADER_CHECKSUM.start + len(checksum)] = checksum


def _checksum(header: bytes) -> bytes:
    """A header's checksum: the sum of its bytes, with the checksum's own field counted as spaces."""
    return b"%06o\0" % (sum(header) - sum(header[_HEADER_CHECKSUM]) + 8 * ord(" "))
