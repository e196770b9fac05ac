"""Finding the value of a secret in work that is about to be pushed."""

import asyncio
import os
from collections.abc import Mapping

from taskyard.core import limits
from taskyard.runtime_agent.files import lfs
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import ProgramFailed


async def find(checkout: Checkout, secrets: Mapping[str, str]) -> list[str]:
    """The names of the secrets that new commits hold: in any file or message, in LFS, or in a submodule.

    A value that the repository had before the work began is no leak of this work's.
    """
    # A secret of several lines, such as a key file, is known by its longest one.
    lines = {name: max(value.split("\n"), key=len).strip() for name, value in secrets.items()}
    wanted = {name: os.fsencode(line) for name, line in lines.items() if len(line) >= limits.SHORTEST_SECRET}
    found = set()
    for each in checkout.with_submodules() if wanted else ():
        found |= {
            name for name in await _in_new_commits(each, wanted) if not await _in_base(each, wanted[name])
        }
    return sorted(found)


async def _in_new_commits(checkout: Checkout, wanted: Mapping[str, bytes]) -> set[str]:
    git, search, head = checkout.git, _Search(wanted), await checkout.head()
    known = (checkout.base, "--remotes")
    objects = await git.run("rev-list", "--objects", "--no-object-names", head, "--not", *known, "--")
    await git.run("cat-file", "--batch", stdin=objects, sink=search.feed)
    for pointer in await lfs.added(checkout, head, *known):
        await asyncio.to_thread(_search_content, checkout, pointer, search)
    return search.found


async def _in_base(checkout: Checkout, value: bytes) -> bool:
    try:
        await checkout.git.run(
            "grep", "--quiet", "--fixed-strings", "-f", "-", checkout.base, "--", stdin=value
        )
    except ProgramFailed:
        return False
    return True


class _Search:
    """Looks for values in a stream, also where one lies across two chunks."""

    def __init__(self, wanted: Mapping[str, bytes]) -> None:
        self.found: set[str] = set()
        self._wanted = wanted
        self._overlap = max(map(len, wanted.values()))
        self._end = b""

    def feed(self, chunk: bytes) -> None:
        """Look through the next piece of the stream."""
        text = self._end + chunk
        self.found |= {name for name, value in self._wanted.items() if value in text}
        self._end = text[-self._overlap :]


def _search_content(checkout: Checkout, pointer: lfs.Pointer, search: _Search) -> None:
    if file := lfs.Contents.of(checkout).open(pointer.digest):
        with file:
            while chunk := file.read(limits.CHUNK_BYTES):
                search.feed(chunk)
