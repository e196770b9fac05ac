"""One repository, one of its submodules, or the scratch folder, in a work folder.

It has git data of its own, outside the files, and borrows the clone's objects. Everything here runs
as the tool's user, since the tool can write both.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from taskyard.runtime_agent.files import disk
from taskyard.runtime_agent.files.checkout_state import CheckoutState, root_of
from taskyard.runtime_agent.files.clones import UPLOAD_PACK, Clone
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import INIT, Git, Runner, without_password
from taskyard.runtime_agent.system import beneath
from taskyard.runtime_agent.system.account import Account

DEFAULT_IDENTITY = {"user.name": "Taskyard", "user.email": "taskyard@localhost"}
# The files in the git data that the runtime rewrites before each attempt, and that `config` includes.
SETTINGS_FILES = {name: f"taskyard/{name}.config" for name in ("user", "filters", "partial")}


class Checkout:
    """Where a checkout lies, and how it is made and mended. `worktree` has what is done with its files."""

    def __init__(
        self,
        line: Path,
        name: str,
        branch: str,
        state: CheckoutState,
        runner: Runner,
        parent: "Checkout | None" = None,
    ) -> None:
        """A submodule has a `parent`, and its `name` is its path in there."""
        self.parent = parent
        self.subpath = name
        self.name: str = f"{parent.name}/{name}" if parent else name
        self.branch = branch
        self.ref = f"refs/heads/{branch}"
        self.state = state
        self.path: Path = parent.path / name if parent else disk.child(line / "work", name)
        self.git_dir: Path = parent.git_dir / "modules" / state.module_name if parent else line / "git" / name
        # A tool cannot replace these two folders, but it can plant links anywhere below them.
        self.top: Path = parent.top if parent else self.path
        self.git_top: Path = parent.git_top if parent else self.git_dir
        self._line = line
        self._runner = runner

    @property
    def git(self) -> Git:
        """Git in this checkout. Until a submodule is checked out, only its objects can be worked with."""
        files = self.path if self.is_checked_out else self.git_dir
        return Git(self._runner, "-C", files, "--git-dir", self.git_dir, "--work-tree", files)

    @property
    def is_checked_out(self) -> bool:
        """Whether its folder is its own. A submodule's is not before it is filled, or once it is removed."""
        link = self.path / ".git"
        return not self.parent or (os.path.isfile(link) and os.path.realpath(link) == str(link))  # noqa: PTH113

    @property
    def known_submodules(self) -> list["Checkout"]:
        """The submodules that the runtime has fetched for it, whether or not they are checked out."""
        known = self.state.submodules.items()
        return [Checkout(self._line, path, self.branch, state, self._runner, self) for path, state in known]

    @property
    def submodules(self) -> list["Checkout"]:
        """The submodules that are checked out in it."""
        return [child for child in self.known_submodules if child.is_checked_out]

    @property
    def has_files(self) -> bool:
        """Whether there is anything in its folder."""
        return self.path.is_dir() and any(entry.name != ".git" for entry in self.path.iterdir())

    @property
    def blank(self) -> bool:
        """Whether it has neither files nor history."""
        return not self.git_dir.exists() and not self.has_files

    @property
    def root(self) -> str:
        """The empty commit from which work without a base starts."""
        return root_of(self.state.object_format).commit

    @property
    def base(self) -> str:
        """The commit that the line's work builds on."""
        return self.state.base or self.root

    @property
    def is_merging(self) -> bool:
        """Whether a merge has begun and is not yet committed."""
        return (self.git_dir / "MERGE_HEAD").exists()

    def with_submodules(self) -> Iterator["Checkout"]:
        """Its checked-out submodules at every depth, each before its parent, and last itself."""
        for child in self.submodules:
            yield from child.with_submodules()
        yield self

    def add_submodule(self, path: str, module_name: str) -> "Checkout":
        """Note a submodule, unless it is known already, and return it."""
        state = self.state.submodules.setdefault(path, CheckoutState(module_name=module_name))
        return Checkout(self._line, path, self.branch, state, self._runner, self)

    async def create(self) -> None:
        """Make the git data, or mend it after git was killed. Only while no tool runs in a repository."""
        if self.parent:
            self.write_git_file("taskyard/ignore", b"")  # This makes the folders above it.
        else:
            await self.unlock()
            for folder in (self.path, self.git_dir):
                disk.make_folder(folder, self._runner.user)
        git = self.git
        await git.run(*INIT, f"--object-format={self.state.object_format}", f"--initial-branch={self.branch}")
        await git.run("mktree")
        await git.run(
            "hash-object", "-w", "-t", "commit", "--stdin", stdin=root_of(self.state.object_format).text
        )
        if self.state.url:
            included = await git.ask("config", "--local", "--get-all", "include.path")
            for path in SETTINGS_FILES.values():
                if path not in included:
                    await git.run("config", "--add", "include.path", path)
            return
        # A scratch folder is no repository of the user's, so no filter of theirs may hold back its content.
        self.write_git_file("info/attributes", b"* -filter\n")
        for key, value in DEFAULT_IDENTITY.items():
            await git.run("config", "--", key, value)
        if not await git.resolve("HEAD"):
            await git.run("update-ref", "HEAD", self.root)

    async def ensure(self) -> None:
        """Make the folder again if it is gone, and a scratch folder's git data once that is needed."""
        if not self.parent:
            disk.make_folder(self.path, self._runner.user)
        if not self.state.url and not (self.git_dir / self.ref).exists():
            await self.create()

    async def unlock(self) -> None:
        """Remove what a killed git leaves behind, also in submodules. Only while no tool runs."""
        if self.git_dir.is_dir():
            leftovers = ("(", "-name", "*.lock", "-o", "-name", "snapshot-index-*", ")")
            await self._runner.run("find", self.git_dir, "-type", "f", *leftovers, "-delete")

    async def borrow_from(self, clone: Clone) -> None:
        """Link the files to the git data and that to the clone, whatever became of either link."""
        lenders = [clone.path.parent / name / "objects" for name in self.state.clones]
        # Relative paths let the data folder be moved, but Git LFS finds content only by absolute ones.
        paths = [os.path.relpath(lender, self.git_dir / "objects") for lender in lenders]
        listing = "".join(f"{path}\n" for path in (*paths, *lenders))
        self.write_git_file("objects/info/alternates", os.fsencode(listing))
        if (clone.path / "shallow").exists():
            self.write_git_file("shallow", (clone.path / "shallow").read_bytes())
        if self.is_checked_out:
            await self.link_files()
        git, refspec = self.git, "+refs/heads/*:refs/remotes/origin/*"
        await git.run("config", "--", "remote.origin.url", without_password(clone.url))
        await git.run("config", "--replace-all", "remote.origin.fetch", refspec)
        options = ("--quiet", "--prune", "--no-auto-gc", f"--upload-pack={UPLOAD_PACK}")
        await git.ask("fetch", *options, clone.path, refspec)

    async def link_files(self) -> None:
        """Write the `.git` file by which the tool's git finds the git data, unless a repository is there."""
        if (link := self.path / ".git").is_symlink() or not link.is_dir():
            with beneath.create_file(self.top, link, Account(self._runner.user)) as file:
                file.write(os.fsencode(f"gitdir: {os.path.relpath(self.git_dir, self.path)}\n"))
        if self.parent:
            await self.git.run("config", "core.worktree", os.path.relpath(self.path, self.git_dir))

    def write_git_file(self, name: str, content: bytes, can_run: bool = False) -> None:
        """Replace a file in the git data."""
        with beneath.create_file(self.git_top, self.git_dir / name, Account(self._runner.user)) as file:
            file.write(content)
            if can_run:
                os.fchmod(file.fileno(), 0o700)

    async def mend_index(self) -> None:
        """Make the index again if git cannot read it."""
        try:
            await self.git.run("ls-files", "--unmerged")
        except ProgramFailed:
            await self._runner.run("rm", "-f", self.git_dir / "index")
            await self.git.run("read-tree", await self.head())

    async def head(self) -> str:
        """The commit that is checked out."""
        if not self.git_dir.exists():
            return self.root
        return await self.git.resolve("HEAD") or await self.git.resolve(self.ref) or self.root

    async def has_had(self, commit: str) -> bool:
        """Whether the branch had this commit when it was last pushed, or when the task began."""
        return commit == self.state.pushed or await self.git.contains(self.state.start, commit)
