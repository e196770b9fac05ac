"""Finding the value of a secret in work that is about to be pushed."""

from collections.abc import Mapping

from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import ProgramFailed

# A shorter value, such as `true` or a port, would be found in any project.
SHORTEST_SECRET = 8


async def find(checkout: Checkout, secrets: Mapping[str, str]) -> list[str]:
    """The names of the secrets that the checkout's new commits hold, in any file or message.

    A value that the repository had before the work began is no leak of this work's.
    """
    # A secret of several lines, such as a key file, is known by its longest one.
    lines = {
        name: max(value.strip().splitlines() or [""], key=len).strip() for name, value in secrets.items()
    }
    wanted = {
        name: line.encode(errors="surrogateescape")
        for name, line in lines.items()
        if len(line) >= SHORTEST_SECRET
    }
    if not wanted:
        return []
    git, search = checkout.git.with_environment(GIT_NO_REPLACE_OBJECTS="1"), _Search(wanted)
    new = ("HEAD", "--not", checkout.base, "--remotes")
    objects = await git.run("rev-list", "--objects", "--no-object-names", *new, "--")
    await git.run("cat-file", "--batch", stdin=objects, sink=search.feed)
    return [
        name
        for name, value in wanted.items()
        # Git holds only a pointer to an LFS file, so the files in the folder are searched too.
        if (name in search.found or await _has(checkout, value))
        and not await _has(checkout, value, checkout.base)
    ]


async def _has(checkout: Checkout, value: bytes, *commit: str) -> bool:
    """Whether a tracked file holds the value: in that commit, or else in the folder."""
    try:
        await checkout.git.run("grep", "--quiet", "--fixed-strings", "-f", "-", *commit, "--", stdin=value)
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
        text = self._end + chunk
        self.found |= {name for name, value in self._wanted.items() if value in text}
        self._end = text[-self._overlap :]
