"""One bare clone of each repository, whose objects every line borrows.

Clones belong to the runtime's user, and tools can only read them. So they are the one place where
git may run with the runtime's credentials.
"""

import asyncio
import hashlib
import re
import time
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from taskyard.runtime_agent.files import disk
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import INIT, Git, Runner

# Serving a fetch runs nothing from the repository, so its owner does not matter.
ANY_OWNER = "--upload-pack=git -c 'safe.directory=*' upload-pack"
_HEAD = "refs/taskyard/HEAD"
_PASSING = re.compile(r"resolve host|timed out|Connection (reset|closed)|early EOF|hung up|error: 5\d\d")


class Clone:
    def __init__(self, path: Path, url: str, runner: Runner) -> None:
        self.path = path
        self.url = url
        self.git = Git(runner, "--git-dir", path)
        self._turn = asyncio.Lock()
        self._fetched_at = float("-inf")

    @property
    def local_path(self) -> Path | None:
        path = Path(self.url.removeprefix("file://"))
        return path if path.is_absolute() else None

    @property
    def own_clone(self) -> Path | None:
        """A clone with files is where a person works. A bare one is a remote like any other."""
        path = self.local_path
        return path if path and (path.name == ".git" or (path / ".git").exists()) else None

    async def fetch(self) -> None:
        """Catch up with the repository. Attempts that ask during one fetch share the next."""
        asked_at = time.monotonic()
        disk.make_folder(self.path)
        self.path.touch()
        async with self._turn:
            if self._fetched_at > asked_at:
                return
            started_at = time.monotonic()
            await self.git.runner.run("find", self.path, "-name", "*.lock", "-delete")
            await self.git.run(*INIT, "--bare")
            # As a pattern, HEAD may be missing, as it is in an empty repository.
            await self._fetch("+refs/heads/*:refs/heads/*", f"+HEAD*:{_HEAD}*", "+refs/tags/*:refs/tags/*")
            self._fetched_at = started_at

    async def require(self, commit: str) -> None:
        """Make sure of a commit that no branch may lead to any more."""
        if commit and not await self.git.resolve(commit):
            async with self._turn:
                await self._fetch(f"{commit}:refs/taskyard/bases/{commit}")

    async def tip(self, branch: str) -> str:
        """Where new work starts: that branch, or HEAD. Empty for a repository with no commits."""
        commit = await self.git.resolve(f"refs/heads/{branch}" if branch else _HEAD)
        if commit:
            return commit
        listing = await self.git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
        if not listing:
            return ""
        if branch:
            raise ProgramFailed(f"it has no branch {branch!r}")
        # A bare repository's HEAD often names a branch that nobody ever pushed.
        if len(branches := listing.split()) > 1:
            raise ProgramFailed("its HEAD names no branch, so the repository needs a base branch")
        return await self.tip(branches[0])

    @retry(
        retry=retry_if_exception(lambda error: bool(_PASSING.search(str(error)))),
        wait=wait_exponential(multiplier=0.5),
        stop=stop_after_attempt(5),
        reraise=True,
    )
    async def _fetch(self, *refspecs: str) -> None:
        options = ["--quiet", "--prune", "--update-shallow", "--no-write-fetch-head"]
        await self.git.run(
            "fetch", *options, *([ANY_OWNER] if self.local_path else []), "--", self.url, *refspecs
        )


class Clones:
    def __init__(self, path: Path, runner: Runner) -> None:
        self.path = path
        self._runner = runner
        self._clones: dict[str, Clone] = {}

    def of(self, url: str) -> Clone:
        if url not in self._clones:
            name = hashlib.sha256(url.encode()).hexdigest()[:32]
            self._clones[url] = Clone(self.path / name, url, self._runner)
        return self._clones[url]
