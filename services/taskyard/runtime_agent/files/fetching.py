"""Getting earlier work into a checkout: from this runtime if it has it, else from the store."""

import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO

from taskyard.core.errors import DataLoss, NotFound
from taskyard.runtime_agent.files import bundles, lfs, lfs_remotes, shares
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import BaseGone, FilesError, ProgramFailed, trying_to
from taskyard.runtime_agent.files.programs import without_password
from taskyard.runtime_agent.files.reuse import KeptParts
from taskyard.runtime_agent.files.sources import Sources
from taskyard.v1.work_pb2 import Checkpoint, RepositoryWork, Work

_NOT_ON_SERVER = re.compile("not our ref|unadvertised object|couldn't find remote ref")


class Fetching:
    """Fetches one task's work. No file of any checkout changes."""

    def __init__(
        self,
        sources: Sources,
        work: Work,
        checkpoint: Checkpoint | None = None,
        kept: KeptParts | None = None,
    ) -> None:
        """With `kept`, the parts that are downloaded stay there."""
        self._kept = kept
        self._sources = sources
        self._context = sources.context
        self._work = work
        self._checkpoint = checkpoint

    async def share(self, checkout: Checkout, share: RepositoryWork) -> None:
        """Make sure of the share's commits and LFS content, with those of its submodules.

        Raises ProgramFailed or TaskyardError if the work is not to be had, and FilesError if what it builds
        on is not.
        """
        line = self._context.line_of(self._work.task_id)
        await self._fetch(checkout, share, line.checkout(share.name) if line else None)

    @asynccontextmanager
    async def part(self, name: str) -> AsyncIterator[IO[bytes]]:
        """Download one part of the work's checkpoint to a file."""
        if not self._checkpoint:
            if not self._work.checkpoint_id:
                raise NotFound("it has no checkpoint, and is not on this runtime")
            self._checkpoint = await self._context.store.get(self._work.checkpoint_id)
        if place := self._kept and self._kept.place_of(name):
            place.parent.mkdir(mode=0o700, exist_ok=True)
        with place.open("w+b") if place else tempfile.TemporaryFile(dir=self._context.root) as file:
            await self._context.store.download(self._checkpoint, name, file)
            file.seek(0)
            yield file

    async def _fetch(self, checkout: Checkout, share: RepositoryWork, maker: Checkout | None) -> None:
        """`maker` is the checkout in which the work was made, if that was on this runtime."""
        others = filter(None, (share.base_commit, share.start_commit, share.snapshot_commit))
        if not all(
            re.fullmatch("([0-9a-f]{40}|[0-9a-f]{64})", each) for each in (share.head_commit, *others)
        ):
            raise DataLoss("it names something that is no commit")
        if shares.tip_of(share) == checkout.root:
            return
        if checkout.state.url:
            await self._fetch_base(checkout, share.base_commit)
        elif not checkout.git_dir.exists():
            await checkout.create()
        await self._fetch_commits(checkout, share, maker)
        if checkout.state.url:
            await self._fetch_content(checkout, share, maker)
        children = {child.subpath: child for child in checkout.known_submodules}
        makers = {child.subpath: child for child in maker.known_submodules} if maker else {}
        for inner in share.submodules:
            if inner.name not in children:
                raise FilesError(
                    f"The work changes the submodule {inner.name} of {checkout.name}, which this runtime "
                    "leaves out; see the repository's `sparse`, and git's `submodule.NAME.active`."
                )
            await self._fetch(children[inner.name], inner, makers.get(inner.name))

    async def _fetch_base(self, checkout: Checkout, base: str) -> None:
        clone = self._sources.clone_of(checkout)
        with trying_to(f"fetch {base[:12]}, which the work in {checkout.name} builds on"):
            try:
                await clone.require(base)
            except ProgramFailed as error:
                if not _NOT_ON_SERVER.search(str(error)):
                    raise
                branch = f"refs/heads/taskyard/base-{base[:8]}"
                raise BaseGone(
                    f"The repository no longer has {base[:12]}, which the work in {checkout.name} builds on. "
                    f"Run `git push {without_password(clone.url)} {base}:{branch}` "
                    "in any clone that still has that commit, such as the work folder on the runtime that "
                    "did the work, and then continue."
                ) from error
        await self._sources.provide_base(checkout, base)

    async def _fetch_commits(self, checkout: Checkout, share: RepositoryWork, maker: Checkout | None) -> None:
        tip = shares.tip_of(share)
        if await checkout.git.resolve(tip):
            return
        if maker:
            with suppress(ProgramFailed):
                start = share.start_commit
                await bundles.copy(
                    maker.git, checkout.git, [share.base_commit], tip, self._context.root, start
                )
                return
        try:
            async with self.part(share.bundle_part) as bundle:
                await bundles.read(checkout.git, bundle)
        except NotFound:
            if not checkout.state.url:
                raise
            with suppress(ProgramFailed):  # The repository may have it, though no branch leads there.
                await self._sources.clone_of(checkout).require(tip)
                return
            raise
        if not await checkout.git.resolve(tip):
            raise DataLoss(f"its bundle lacks the commit {tip[:12]}")

    async def _fetch_content(self, checkout: Checkout, share: RepositoryWork, maker: Checkout | None) -> None:
        """Fetch the LFS content, and the files that a partial clone has left in the repository."""
        clone, tip, own = self._sources.clone_of(checkout), shares.tip_of(share), lfs.Contents.of(checkout)
        is_published = tip != share.base_commit and await clone.git.resolve(tip)
        if share.lfs_part:
            if not checkout.git.runner.finds("git-lfs"):
                raise FilesError(
                    f"The work in {checkout.name} has LFS content; install git-lfs on this runtime."
                )
            cached = lfs_remotes.in_clone(clone)
            wanted = [
                p for p in await lfs.added(checkout, tip, share.base_commit) if not cached.has(p.digest)
            ]
            if await lfs.copy(wanted, [lfs.Contents.of(maker)] if maker else [], own):
                with suppress(*([NotFound] if is_published else [])):
                    async with self.part(share.lfs_part) as archive:
                        await lfs.unpack(archive, own, self._context.root)
        if is_published:
            await self._sources.provide_files(checkout, tip, share.base_commit)
