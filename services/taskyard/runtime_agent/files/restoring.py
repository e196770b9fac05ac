"""Bringing a line's latest work into its folder: from a checkpoint, or else from the repository."""

import asyncio
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from taskyard.checkpoints import sessions
from taskyard.core import patches
from taskyard.core.errors import DataLoss, NotFound, TaskyardError
from taskyard.core.text import format_duration
from taskyard.runtime_agent.files import shares, worktree
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import BaseGone, FilesError, ProgramFailed
from taskyard.runtime_agent.files.fetching import Fetching
from taskyard.runtime_agent.files.folder import Folder
from taskyard.runtime_agent.files.sources import Sources
from taskyard.v1.work_pb2 import Checkpoint, RepositoryWork, Work

_NOT_WHOLE = (ProgramFailed, DataLoss, NotFound)


class Restoring:
    """The part of opening a folder that replaces what its checkouts hold."""

    def __init__(self, sources: Sources, folder: Folder) -> None:
        self._sources = sources
        self._folder = folder
        self._line = folder.line
        self._files = folder.assignment.files
        self._say = folder.notices.append

    async def run(self, checkouts: list[Checkout]) -> None:
        """Restore the first checkpoint that is whole. No file changes before all of it is here."""
        for checkpoint in self._files.checkpoints:
            kept = self._folder.kept_parts if checkpoint.id == self._folder.kept_parts.checkpoint.id else None
            fetching = Fetching(self._sources, checkpoint.work, checkpoint, kept)
            try:
                found = [
                    (c, await self._fetch(fetching, c, s)) for c, s in _paired(checkouts, checkpoint.work)
                ]
                await self._restore_session(fetching, checkpoint)
            except _NOT_WHOLE as error:
                self._say(f"Checkpoint {checkpoint.id[:8]} was refused: {str(error).rstrip('.')}.")
                continue
            except TaskyardError as error:  # It may well be whole, so an older one must not take its place.
                raise FilesError(f"Cannot download checkpoint {checkpoint.id[:8]}: {error}") from error
            for checkout, share in found:
                await self._restore_files(checkout, share, checkpoint.attempt.task_id)
            self._say(f"Restored checkpoint {checkpoint.id[:8]}, taken {self._when(checkpoint)}.")
            await self._keep_parts()
            return
        if self._files.checkpoints:
            self._say("No checkpoint could be restored, so the work goes on from what this runtime can find.")
        for checkout, share in _paired(checkouts, self._files.earlier_work):
            await self._take_up(checkout, share)

    async def replace(self, checkout: Checkout, share: RepositoryWork) -> None:
        """Put other work in the checkout, keeping within reach whatever of its own that work lacks."""
        git, state, tip = checkout.git, checkout.state, shares.tip_of(share)
        if (state.start or checkout.has_files) and not self._files.review_only:
            here = await worktree.snapshot(checkout)
            is_kept = here.tip == checkout.root or await git.contains(tip, here.tip)
            if not is_kept and await git.run("diff-tree", "-r", "--ignore-submodules=none", here.tip, tip):
                ref = await worktree.rescue(checkout, here)
                self._say(f"What this runtime had in {checkout.name} is kept as {ref} in {checkout.git_dir}.")
        state.start = state.setup = ""
        self._line.save()
        await worktree.reset(checkout, share.head_commit, tip, shares.heads_of(checkout, share))
        state.base, state.start = share.base_commit, share.head_commit
        state.base_branch = share.base_branch or state.base_branch
        self._line.state.task_id = ""
        self._line.save()

    async def _fetch(self, fetching: Fetching, checkout: Checkout, share: RepositoryWork) -> RepositoryWork:
        """Fetch a share, and return it, or what stands in for it if its base is gone."""
        try:
            await fetching.share(checkout, share)
        except BaseGone:
            if len(self._folder.checkouts) == 1 and not (
                share.submodules or share.lfs_part or share.left_out_issues
            ):
                with suppress(*_NOT_WHOLE):
                    return await self._carry_over(fetching, checkout, share)
            raise
        return share

    async def _carry_over(
        self, fetching: Fetching, checkout: Checkout, share: RepositoryWork
    ) -> RepositoryWork:
        """Apply the work's diff to the base branch as it is now. Git refuses one that does not fit."""
        base = await self._sources.clone_of(checkout).tip(share.base_branch or checkout.state.base_branch)
        await self._sources.provide_base(checkout, base)
        git = checkout.git.with_index(checkout.git_dir / f"snapshot-index-{secrets.token_hex(4)}")
        async with fetching.part(patches.PATCH_PARTS[True]) as file:
            patch = file.read()
        if patches.is_cut(patch) or any(file.binary for file in share.total_changes.files):
            raise DataLoss("its diff does not hold all of it")
        await git.run("read-tree", base)
        if patch:
            await git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        message = "Carry the earlier work over to the rewritten base"
        head = await git.text("commit-tree", await git.text("write-tree"), "-p", base, "-m", message)
        self._say(
            f"The base branch of {checkout.name} was rewritten, and {share.base_commit[:12]} is gone. "
            f"The work so far is now one commit on top of {base[:12]}."
        )
        return RepositoryWork(
            base_commit=base, start_commit=head, head_commit=head, pull_request_url=share.pull_request_url
        )

    async def _keep_parts(self) -> None:
        """Download the rest of what this attempt's checkpoints can reuse. They can also do without."""
        kept = self._folder.kept_parts
        fetching = Fetching(self._sources, kept.checkpoint.work, kept.checkpoint, kept)
        with suppress(TaskyardError):
            for part in kept.checkpoint.parts:
                if part.name != patches.PATCH_PARTS[False] and not await asyncio.to_thread(
                    kept.get, part.name
                ):
                    async with fetching.part(part.name):
                        pass

    async def _restore_session(self, fetching: Fetching, checkpoint: Checkpoint) -> None:
        if any(part.name == sessions.PART for part in checkpoint.parts):
            session = sessions.SessionFiles(checkpoint.provider, checkpoint.session_id, self._line.session)
            async with fetching.part(sessions.PART) as archive:
                try:
                    await asyncio.to_thread(session.unpack, archive)
                except DataLoss as error:  # It was written so, and an older checkpoint's may well be too.
                    self._say(
                        f"Checkpoint {checkpoint.id[:8]} has a session that cannot be unpacked, "
                        f"so only its files are restored. {error}"
                    )
                    return
            self._folder.session = session

    async def _restore_files(self, checkout: Checkout, share: RepositoryWork, task_id: str) -> None:
        is_latest = checkout.state.start and self._files.continue_local
        if is_latest and not await checkout.git.contains(share.head_commit, await checkout.head()):
            return  # Only the folder was lost, and the commits here go further than the checkpoint's.
        await self.replace(checkout, share)
        checkout.state.pull_request_url = share.pull_request_url
        for each, own in shares.with_submodules(checkout, share):
            # Commits that came by way of the repository may lack a start that the agent rewrote.
            known = own.start_commit == each.root or await each.git.resolve(own.start_commit)
            each.state.start = own.start_commit if known else own.base_commit or each.root
        self._line.state.task_id = task_id
        self._line.save()

    async def _take_up(self, checkout: Checkout, share: RepositoryWork) -> None:
        """Go on from work that no checkpoint holds any more, or else say that it is gone."""
        git, work = checkout.git, self._files.earlier_work
        if shares.tip_of(share) == (share.base_commit or checkout.root):
            return
        if checkout.state.start and await git.contains(await checkout.head(), share.head_commit):
            return
        fetching = Fetching(self._sources, Work(task_id=work.task_id))
        try:
            await fetching.share(checkout, share)
            published = await git.resolve(f"refs/remotes/origin/{checkout.branch}")
            if published and await git.contains(published, shares.tip_of(share)):
                await self._sources.provide_files(checkout, published, share.base_commit)
                share.head_commit, share.snapshot_commit = published, ""
        except (*_NOT_WHOLE, BaseGone):
            gone = (
                f"The files that task {work.task_id[:8]} left in {checkout.name} are gone: "
                "they are in no checkpoint, and not in the repository."
            )
            self._say(gone)
            self._folder.losses.append(gone)
            return
        await self.replace(checkout, share)
        checkout.state.pull_request_url = share.pull_request_url
        self._say(f"The work in {checkout.name} goes on from its branch in the repository.")

    def _when(self, checkpoint: Checkpoint) -> str:
        age = max(datetime.now(UTC) - checkpoint.create_time.ToDatetime(UTC), timedelta())
        taker = checkpoint.attempt
        is_own = taker.task_id == self._folder.assignment.attempt.task_id
        return f"{format_duration(age)} ago in " + (
            f"attempt {taker.number}" if is_own else f"task {taker.task_id[:8]}"
        )


def _paired(checkouts: list[Checkout], work: Work) -> list[tuple[Checkout, RepositoryWork]]:
    return [(each, share) for each in checkouts if (share := shares.share_of(each, work.repositories))]
