"""Getting all that a checkout needs from its repository: commits, files, LFS content and submodules.

Only the runtime's clones reach the network. So this happens before the agent starts, and whatever is
missing fails the task by name.
"""

import os
from contextlib import suppress

from taskyard.runtime_agent.files import (
    filters,
    gitmodules,
    lfs,
    lfs_remotes,
    partial,
    sparse,
    staging,
    user_settings,
    worktree,
)
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.clones import Clone
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import FilesError, ProgramFailed, trying_to
from taskyard.runtime_agent.files.line_folder import LineFolder
from taskyard.runtime_agent.files.programs import without_password


class Sources:
    """Serves one opening of a work folder, in which it fetches nothing twice."""

    def __init__(self, context: FilesContext, line: LineFolder, notices: list[str]) -> None:
        self.context = context
        self._line = line
        self._notices = notices
        self._connected: set[tuple[str, str]] = set()
        self._submodules: dict[tuple[str, str], list[gitmodules.Submodule]] = {}

    def clone_of(self, checkout: Checkout) -> Clone:
        """The clone that the checkout borrows from."""
        return self.context.clones.of(checkout.state.url)

    async def connect(self, checkout: Checkout, url: str) -> None:
        """Fetch the repository, and have the checkout borrow from its clone and take the user's settings."""
        if (checkout.name, url) in self._connected:
            return
        clone, state = self.context.clones.of(url), checkout.state
        state.url, state.clones = url, sorted({*state.clones, clone.path.name})
        self._line.save()  # Clean-up now leaves that clone alone.
        shown = without_password(url)
        try:
            with trying_to(f"fetch {_label(checkout)} from {shown}" if checkout.parent else f"fetch {shown}"):
                if clone.local_path and not os.access(clone.local_path, os.R_OK):
                    raise ProgramFailed("this runtime has no such folder, or may not read it")
                await clone.fetch(await partial.filter_for(clone, state.sparse))
        except FilesError as error:
            # Work that is under way can do without news, but new work must not start from a stale copy.
            if not state.start or not (clone.path / "HEAD").exists():
                raise
            self._notices.append(f"{error} The work goes on with the copy that this runtime has.")
        state.object_format = await clone.object_format()
        await checkout.create()
        await checkout.borrow_from(clone)
        if not clone.local_path or clone.local_path.exists():
            await user_settings.copy_to(checkout, clone)
            user_settings.write(checkout, "partial", await partial.checkout_settings(clone))
        self._connected.add((checkout.name, url))

    async def provide_base(self, checkout: Checkout, base: str) -> None:
        """Make one of the repository's own commits ready to be checked out, with its submodules."""
        if not base or (checkout.name, base) in self._submodules:
            return
        with trying_to(f"check out {_label(checkout)}"):
            await self.provide_files(checkout, base)
            submodules = await gitmodules.declared(self.clone_of(checkout), base, checkout.state.sparse)
        for submodule in submodules:
            child = checkout.add_submodule(submodule.path, submodule.name)
            await self.connect(child, submodule.url)
            await self.provide_base(child, submodule.commit)
        self._submodules[checkout.name, base] = submodules

    async def provide_files(self, checkout: Checkout, commit: str, base: str = "") -> None:
        """Fetch a commit that the repository has, with its files and LFS content. It builds on `base`."""
        clone, folders = self.clone_of(checkout), checkout.state.sparse
        await self._require(checkout, commit)
        await partial.fill(clone, commit, folders, base)
        if checkout.git.runner.finds("git-lfs") and "lfs" in await filters.asked_for(clone.git, commit):
            entries = (entry.split(maxsplit=3) for entry in await clone.git.paths("ls-tree", "-rz", commit))
            blobs = [(name, path) for _, kind, name, path in entries if kind == "blob"]
            pointers = await lfs.pointers_among(
                clone.git, [each for each in blobs if sparse.has(folders, each[1])]
            )
            held = lfs.Contents.of(checkout)
            await lfs_remotes.fetch(clone, [p for p in pointers if not held.has(p.digest)], base or commit)

    async def provide_news(self, checkout: Checkout) -> None:
        """Fetch what the agent would need to merge its base branch. A failure can wait until it tries."""
        with suppress(ProgramFailed):
            tip = checkout.state.base_branch and await self.clone_of(checkout).branch(
                checkout.state.base_branch
            )
            if tip and tip != checkout.state.base:
                await self.provide_files(checkout, tip)

    async def settle_submodules(self, checkout: Checkout) -> None:
        """Put each submodule that holds no work of its own at the commit that its parent points to."""
        declared = self._submodules.get((checkout.name, checkout.state.base), [])
        bases = {each.path: each.commit for each in declared}
        links = await staging.gitlinks(checkout.git, checkout.state.submodules)
        for child in checkout.known_submodules:
            child.state.base = bases.get(child.subpath, child.state.base)
            if not (link := links.get(child.subpath)):
                continue
            if not child.is_checked_out or await _is_behind(child, link):
                with trying_to(f"check out {_label(child)}"):
                    if not await child.git.resolve(link):
                        await self.provide_files(child, link, child.state.base)
                    await worktree.move_submodules(checkout, {child.subpath: link})
            await self.settle_submodules(child)
            await checkout.git.run(
                "config", f"submodule.{child.state.module_name}.url", without_password(child.state.url)
            )

    async def _require(self, checkout: Checkout, commit: str) -> None:
        clone = self.clone_of(checkout)
        try:
            await clone.require(commit)
        except ProgramFailed:
            if not checkout.parent or not (own := clone.in_own_clone):
                raise
            # The user has not updated this submodule yet, so fetch there as `git submodule update` would.
            await own.run("fetch", "--quiet", "--no-write-fetch-head", "--no-auto-gc", "origin", commit)
            await clone.require(commit)


async def _is_behind(child: Checkout, link: str) -> bool:
    """Whether the parent has moved on from a submodule that nobody has touched, as a merge leaves it."""
    return link != child.state.recorded and (await worktree.snapshot(child)).tip == child.state.recorded


def _label(checkout: Checkout) -> str:
    return f"the submodule {checkout.name.partition('/')[2]}" if checkout.parent else checkout.name
