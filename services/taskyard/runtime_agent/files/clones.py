"""One bare clone of each repository, whose objects every line borrows.

Clones belong to the runtime's user, and tools can only read them. So they are the one place where
git may run with the runtime's credentials, or with borrowed ones.
"""

import asyncio
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from taskyard.runtime_agent.files import disk
from taskyard.runtime_agent.files.borrowing import BorrowingGit
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import INIT, Git, Runner
from taskyard.runtime_agent.files.remote_refs import RemoteRefs

REMOTE = "source"  # What a clone calls its repository.
# Serving a fetch runs nothing from the repository, so its owner does not matter.
UPLOAD_PACK = "git -c 'safe.directory=*' -c uploadpack.allowFilter=true upload-pack"
TREELESS = "tree:0"  # The filter of a partial clone that has only commits.

_HEAD = "refs/taskyard/HEAD"
_PASSING = re.compile(r"resolve host|timed out|Connection (reset|closed)|early EOF|hung up|error: 5\d\d")
_patiently = retry(
    retry=retry_if_exception(lambda error: bool(_PASSING.search(str(error)))),
    wait=wait_exponential(multiplier=0.5),
    stop=stop_after_attempt(5),
    reraise=True,
)


def local_path(url: str) -> Path | None:
    """The folder of this machine that a repository's URL names, if it names one."""
    path = Path(url.removeprefix("file://"))
    return path if path.is_absolute() else None


class Clone:
    """The runtime's clone of one repository."""

    def __init__(self, path: Path, url: str, runner: Runner, owner_of: Callable[[Path], Runner]) -> None:
        self.path = path
        self.url = url
        self.local_path = local_path(url)
        # The URL may hold a password, and tools can read the clone's settings, so it is never written there.
        settings = [f"remote.{REMOTE}.url={url}", "lfs.storage=lfs"]
        settings += [f"remote.{REMOTE}.uploadpack={UPLOAD_PACK}"] if self.local_path else []
        options = [word for setting in settings for word in ("-c", setting)]
        self.git = BorrowingGit(url, runner, *options, "--git-dir", path)
        self.refs = RemoteRefs()  # They are as of the latest fetch by this process.
        self._outside = BorrowingGit(url, runner, *options)
        self._owner_of = owner_of
        self._turn = asyncio.Lock()
        self._fetched_at = float("-inf")

    @property
    def own_clone(self) -> Path | None:
        """The repository's folder, if it has files, so that a person works in it. A bare one is a remote."""
        path = self.local_path
        return path if path and (path.name == ".git" or os.path.exists(path / ".git")) else None  # noqa: PTH110

    @property
    def in_own_clone(self) -> Git | None:
        """Git in the user's own clone, if that is what the repository is."""
        return self.as_owner() if self.own_clone else None

    @property
    def is_partial(self) -> bool:
        """Whether it fetches files only as they are needed."""
        return any(self.path.glob("objects/pack/*.promisor"))

    def as_owner(self) -> Git:
        """Git in the repository itself, which must be a folder of this machine, as that folder's owner."""
        assert self.local_path
        return Git(self._owner_of(self.local_path), "-C", self.local_path)

    async def own_git_data(self) -> Path | None:
        """The git data of a repository on this machine, unless git refuses to work in it."""
        found = self.local_path and await self.as_owner().ask("rev-parse", "--git-common-dir")
        return self.local_path / found if self.local_path and found else None

    async def object_format(self) -> str:
        """How its objects are named: `sha1` or `sha256`."""
        return await self.git.text("rev-parse", "--show-object-format")

    async def fetch(self, object_filter: str = "") -> None:
        """Catch up with the repository. Attempts that ask during one fetch share the next.

        With a filter, such as `blob:none`, the clone becomes a partial one, and stays so.
        """
        asked_at = time.monotonic()
        disk.make_folder(self.path)
        self.path.touch()
        async with self._turn:
            if self._fetched_at > asked_at:
                return
            started_at = time.monotonic()
            refs = await self._list_refs()
            await self.git.runner.run("find", self.path, "-name", "*.lock", "-delete")
            was_there = await self._create(refs)
            if refs != self.refs or not was_there:
                if object_filter == TREELESS:
                    await self._copy_commits(refs)
                # As a pattern, HEAD may be missing, as it is in an empty repository.
                refspecs = ["+refs/heads/*:refs/heads/*", f"+HEAD*:{_HEAD}*", "+refs/tags/*:refs/tags/*"]
                refspecs += [f"^{name}" for name in refs.clashing]
                await self._fetch(refspecs, *([f"--filter={object_filter}"] if object_filter else []))
            self.refs, self._fetched_at = refs, started_at

    async def require(self, commit: str) -> None:
        """Make sure of a commit that no branch may lead to any more."""
        if commit and not await self.git.resolve(commit):
            async with self._turn:
                await self._fetch([f"{commit}:refs/taskyard/bases/{commit}"])

    async def branch(self, name: str) -> str:
        """The commit of one of the repository's branches; empty if there is no such branch."""
        if commit := self.refs.clashing.get(f"refs/heads/{name}"):
            await self.require(commit)
        return commit or await self.git.resolve(f"refs/heads/{name}")

    async def tip(self, branch: str) -> str:
        """Where new work starts: that branch, or HEAD. Empty for a repository with no commits."""
        branch = branch or self.refs.default_branch
        if commit := await (self.branch(branch) if branch else self.git.resolve(_HEAD)):
            return commit
        if not await self.git.text("for-each-ref", "--count=1", "refs/heads"):
            return ""
        if branch:
            raise ProgramFailed(f"it has no branch {branch!r}")
        raise ProgramFailed("its HEAD names no branch, so the repository needs a base branch")

    async def copy_objects(self, names: Iterable[str]) -> None:
        """Copy objects from the user's own partial clone, which first fetches those that it lacks."""
        with tempfile.TemporaryFile(dir=self.path) as pack:
            listed = "".join(f"{name}\n" for name in names).encode()
            await self.as_owner().run("pack-objects", "--quiet", "--stdout", stdin=listed, sink=pack.write)
            pack.seek(0)
            await self.git.run("index-pack", "--stdin", "--promisor", stdin=pack)

    async def get_objects(self, names: list[str]) -> None:
        """Fetch objects that this partial clone lacks."""
        # If the server were told which commits the clone has, it would take their files to be here too.
        await self._fetch(names, "--filter=blob:none", settings=("-c", "fetch.negotiationAlgorithm=noop"))

    @_patiently
    async def _fetch(self, refspecs: list[str], *options: str, settings: tuple[str, ...] = ()) -> None:
        usual = ("--quiet", "--prune", "--update-shallow", "--no-tags", "--no-write-fetch-head", "--stdin")
        listed = os.fsencode("".join(f"{refspec}\n" for refspec in refspecs))
        await self.git.run(*settings, "fetch", *usual, *options, REMOTE, stdin=listed)

    async def _copy_commits(self, refs: RemoteRefs) -> None:
        """Copy the commits that are new, since git cannot serve a fetch from a clone that lacks trees."""
        known = (await self.git.text("for-each-ref", "--format=^%(objectname)")).split()
        span = "\n".join([*refs.commits.values(), *known]).encode()
        new = await self.as_owner().text("rev-list", "--ignore-missing", "--stdin", stdin=span)
        await self.copy_objects({*new.split(), *refs.commits.values()})

    @_patiently
    async def _list_refs(self) -> RemoteRefs:
        return RemoteRefs.parse(os.fsdecode(await self._outside.run("ls-remote", "--symref", REMOTE)))

    async def _create(self, refs: RemoteRefs) -> bool:
        """Make the clone, or mend it after git was killed. Returns whether it was there already."""
        object_format = refs.object_format
        if not object_format and self.local_path:  # An empty repository has no names to tell it by.
            object_format = await self.as_owner().ask("rev-parse", "--show-object-format")
        existing = await self.git.ask("rev-parse", "--show-object-format")
        if existing and object_format not in ("", existing) and not await self.git.text("for-each-ref"):
            await disk.remove(self.path)
            disk.make_folder(self.path)
            existing = ""
        await self.git.run(*INIT, "--bare", f"--object-format={object_format or existing or 'sha1'}")
        return bool(existing)


class Clones:
    """All the clones of one runtime."""

    def __init__(self, path: Path, runner: Runner, owner_of: Callable[[Path], Runner]) -> None:
        self.path = path
        self._runner = runner
        self._owner_of = owner_of
        self._clones: dict[str, Clone] = {}

    def of(self, url: str) -> Clone:
        """The clone for this URL, which need not exist yet."""
        if url not in self._clones:
            name = hashlib.sha256(os.fsencode(url)).hexdigest()[:32]
            self._clones[url] = Clone(self.path / name, url, self._runner, self._owner_of)
        return self._clones[url]
