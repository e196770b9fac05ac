"""One repository, or the scratch folder, in a line's folder.

It has git data of its own, outside the files, and borrows the clone's objects. Everything here runs
as the tool's user, since the tool can write both.
"""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from taskyard.runtime_agent.files import disk, private_paths
from taskyard.runtime_agent.files.clones import ANY_OWNER, Clone
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import INIT, Git, Runner, without_password

DEFAULT_IDENTITY = {"user.name": "Taskyard", "user.email": "taskyard@localhost"}
RESCUES = "refs/taskyard/rescue"

# Work without a base starts from this empty commit. It is the same everywhere, so that a line always
# has a head, any two lines can be merged, and an empty scratch folder needs no git at all.
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_FOUNDER = "Taskyard <taskyard@localhost> 1000000000 +0000"
_ROOT_TEXT = f"tree {EMPTY_TREE}\nauthor {_FOUNDER}\ncommitter {_FOUNDER}\n\nStart with no files\n".encode()
ROOT = hashlib.sha1(b"commit %d\0%b" % (len(_ROOT_TEXT), _ROOT_TEXT), usedforsecurity=False).hexdigest()


class CheckoutState(BaseModel):
    url: str = ""
    clones: list[str] = []  # those that it borrows from; several if its URL has changed
    base: str = ""
    start: str = ""  # empty until its files are whole
    setup: str = ""  # the set-up command that has run
    published: str = ""  # the last head that reached the repository
    pushed: str = ""
    pull_request_url: str = ""
    copied: dict[str, str] = {}  # The digest of each of the `copy_files` that was ever put here, by path.


@dataclass(frozen=True)
class Snapshot:
    head: str
    tree: str  # of the files as they are
    tip: str  # the head, or a commit on top of it with that tree

    @property
    def content(self) -> tuple[str, str]:
        return self.head, self.tree


class Checkout:
    def __init__(self, line: Path, name: str, branch: str, state: CheckoutState, runner: Runner) -> None:
        self.name = name
        self.branch = branch
        self.ref = f"refs/heads/{branch}"
        self.state = state
        self.path = disk.child(line / "work", name)
        self.git_dir = line / "git" / name
        self.git = Git(runner, "-C", self.path, "--git-dir", self.git_dir, "--work-tree", self.path)
        self._runner = runner
        self._latest: Snapshot | None = None

    @property
    def has_files(self) -> bool:
        return self.path.is_dir() and any(entry.name != ".git" for entry in self.path.iterdir())

    @property
    def blank(self) -> bool:
        """Whether it has neither files nor history."""
        return not self.git_dir.exists() and not self.has_files

    @property
    def base(self) -> str:
        return self.state.base or ROOT

    async def create(self, identity: dict[str, str] = DEFAULT_IDENTITY) -> None:
        """Make the git data, or mend it after git was killed. Only while no tool runs in a repository."""
        await self.unlock()
        for folder in (self.path, self.git_dir):
            disk.make_folder(folder, self._runner.user)
        await self.git.run(*INIT, f"--initial-branch={self.branch}")
        for key, value in identity.items():
            await self.git.run("config", "--", key, value)
        await self.git.run("mktree")
        await self.git.run("hash-object", "-w", "-t", "commit", "--stdin", stdin=_ROOT_TEXT)
        if not self.state.url and not await self.git.resolve("HEAD"):
            await self.git.run("update-ref", "HEAD", ROOT)

    async def unlock(self) -> None:
        """Remove what a killed git leaves behind. Only while no tool runs."""
        if self.git_dir.is_dir():
            leftovers = ("(", "-name", "*.lock", "-o", "-name", "snapshot-index-*", ")")
            await self._runner.run("find", self.git_dir, "-type", "f", *leftovers, "-delete")

    async def borrow_from(self, clone: Clone) -> None:
        """Link the files to the git data and that to the clone, whatever became of either link."""
        objects = self.git_dir / "objects"
        lenders = (
            os.path.relpath(clone.path.parent / name / "objects", objects) for name in self.state.clones
        )
        await self._write(objects / "info" / "alternates", "".join(f"{path}\n" for path in lenders))
        if (clone.path / "shallow").exists():
            await self._write(self.git_dir / "shallow", (clone.path / "shallow").read_text())
        if (link := self.path / ".git").is_symlink() or not link.is_dir():
            await self._write(link, f"gitdir: {os.path.relpath(self.git_dir, self.path)}\n")
        refspec = "+refs/heads/*:refs/remotes/origin/*"
        await self.git.run("config", "--", "remote.origin.url", without_password(clone.url))
        await self.git.run("config", "--replace-all", "remote.origin.fetch", refspec)
        await self.git.ask("fetch", "--quiet", "--prune", "--no-auto-gc", ANY_OWNER, clone.path, refspec)

    async def mend_index(self) -> None:
        try:
            await self.git.run("ls-files", "--unmerged")
        except ProgramFailed:
            await self._runner.run("rm", "-f", self.git_dir / "index")
            await self.git.run("read-tree", await self.head())

    async def head(self) -> str:
        if not self.git_dir.exists():
            return ROOT
        return await self.git.resolve("HEAD") or await self.git.resolve(self.ref) or ROOT

    async def has_had(self, commit: str) -> bool:
        """Whether the branch had this commit when it was last pushed, or when the task began."""
        return commit == self.state.pushed or await self.git.contains(self.state.start, commit)

    # A running tool can remove a file between git's listing and its reading.
    @retry(retry=retry_if_exception_type(ProgramFailed), stop=stop_after_attempt(3), reraise=True)
    async def snapshot(self) -> Snapshot:
        """Record the files as they are, through a copy of the index, so that the tool notices nothing."""
        if self.blank:
            return Snapshot(ROOT, EMPTY_TREE, ROOT)
        await self._ensure()
        head = await private_paths.without(
            self.git, self.git_dir, await self.head(), self.state.base, self.state.copied
        )
        index = self.git_dir / f"snapshot-index-{secrets.token_hex(4)}"
        try:
            if (self.git_dir / "index").exists():
                await self._runner.run("cp", "-p", self.git_dir / "index", index)  # git relies on its time
            git = self.git.with_index(index)
            await self._stage(git)
            tree = await git.text("write-tree")
        finally:
            await self._runner.run("rm", "-f", index)
        if not self._latest or self._latest.content != (head, tree):
            tip = head
            if tree != await self.git.text("rev-parse", f"{head}^{{tree}}"):
                tip = await self.git.text("commit-tree", tree, "-p", head, "-m", "Keep uncommitted work")
            self._latest = Snapshot(head, tree, tip)
        return self._latest

    async def commit(self, message: str) -> None:
        """Commit all the files, if they differ from the head or a merge is under way."""
        await self._ensure()
        await private_paths.remove_from_branch(self.git, self.git_dir, self.state.base, self.state.copied)
        await self._stage(self.git)
        if self.is_merging or await self.git.run("diff", "--cached", "--raw", "--no-renames"):
            options = ("--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")
            await self.git.run(
                "-c", "gc.auto=0", "commit", *options, stdin=message.replace("\0", "").encode()
            )
            # A merge can have brought in commits that have such a file.
            await private_paths.remove_from_branch(self.git, self.git_dir, self.state.base, self.state.copied)

    async def reset(self, head: str, tip: str = "") -> None:
        """Put the branch at `head` and the files at `tip`. Ignored files stay."""
        if self.blank and (tip or head) == ROOT:
            return
        await self._ensure()
        if self.has_files:
            await self._stage(self.git)  # what the index knows, the next step removes
        await self.git.run("read-tree", "--reset", "-u", tip or head)
        await self.git.run("symbolic-ref", "HEAD", self.ref)
        await self.git.run("reset", "--quiet", "--mixed", head, "--")

    async def rescue(self, commit: str) -> str:
        """Keep a commit that is about to be left behind, and return its new name."""
        ref = f"{RESCUES}/{commit[:12]}"
        await self.git.run("update-ref", ref, commit)
        return ref

    @property
    def is_merging(self) -> bool:
        return (self.git_dir / "MERGE_HEAD").exists()

    async def _ensure(self) -> None:
        disk.make_folder(self.path, self._runner.user)
        if not self.state.url and not (self.git_dir / self.ref).exists():
            await self.create()

    async def _write(self, path: Path, text: str) -> None:
        await self._runner.run("sh", "-c", 'rm -f "$1" && cat > "$1"', "sh", path, stdin=text.encode())

    async def _stage(self, git: Git) -> None:
        # Git would record only the commit of a repository inside this one, which no other machine
        # has. It walks in, though, once the index has an entry below it; `add` then drops that entry.
        opened: set[str] = set()
        while nested := await self._nested_repositories(git) - opened:
            nothing = await git.text("hash-object", "-w", "--stdin")
            entries = "".join(f"100644 {nothing}\t{path}/.taskyard-opener\0" for path in nested)
            await git.run(
                "update-index", "-z", "--add", "--replace", "--index-info", stdin=os.fsencode(entries)
            )
            opened |= nested
        await git.run("add", "--all")
        await private_paths.unstage(git, self.state.copied)

    async def _nested_repositories(self, git: Git) -> set[str]:
        """Those that are untracked, or were added without being declared as submodules."""
        listing = b"\0" + await git.run("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
        untracked = {os.fsdecode(path) for path in re.findall(rb"\0\? ([^\0]+)/(?=\0)", listing)}
        linked = {os.fsdecode(path) for path in re.findall(rb"\0H 160000 \w+ 0\t([^\0]+)", listing)}
        if linked:
            declared = await git.ask("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
            linked -= {entry.partition("\n")[2] for entry in declared.split("\0")}
        return untracked | {path for path in linked if (self.path / path / ".git").exists()}
