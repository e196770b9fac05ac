"""Making a line's folder ready for an attempt: mend what is here, restore what is newer, merge the inputs."""

import asyncio
import os
import tempfile
import zipfile
from datetime import UTC, datetime, timedelta

from taskyard.core.errors import DataLoss, NotFound, TaskyardError
from taskyard.core.text import format_duration
from taskyard.runtime_agent.files import disk, fetching, merges, sessions
from taskyard.runtime_agent.files.checkout import ROOT, Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import FilesError, ProgramFailed, trying_to
from taskyard.runtime_agent.files.folder import Folder
from taskyard.runtime_agent.files.packing import tip_of
from taskyard.runtime_agent.files.programs import Git, without_password
from taskyard.runtime_agent.files.publishing import TASK_REFS
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.work_pb2 import Checkpoint, RepositoryWork, Work


class Opening:
    def __init__(self, context: FilesContext, folder: Folder) -> None:
        self._context = context
        self._folder = folder
        self._line = folder.line
        self._files = folder.assignment.files
        self._task_id = folder.assignment.attempt.task_id
        self._say = folder.notices.append

    async def run(self) -> None:
        files, state = self._files, self._line.state
        state.review_only = files.review_only
        self._line.create()
        self._line.save()
        await disk.remove(self._line.session)

        stale = [
            checkout
            for repository, checkout in self._folder.places
            if not await self._mend(repository, checkout) or not files.continue_local
        ]
        if stale:
            await self._restore([] if files.review_only else stale)

        for repository, checkout in self._folder.places:
            inputs = await self._fetch_inputs(checkout)
            if files.review_only or not checkout.state.start:
                with trying_to(f"start work in {without_password(repository.url) or 'the scratch folder'}"):
                    await self._begin(repository, checkout, [share for _, share in inputs])
            for work, share in inputs:
                what = f"the work of task {work.task_id[:8]}"
                await self._merge(checkout, tip_of(share), f"Merge {share.branch}", what)
        self._mention_strangers()

        for repository, checkout in self._folder.places:
            if repository.url and not files.review_only:
                await self._take_users_commits(checkout)
            if state.task_id != self._task_id:
                checkout.state.start = await checkout.head()
            if (repository.push or repository.pull_request) and not files.review_only:
                await self._catch_up(checkout)
            self._folder.conflicts[checkout.name] = await merges.conflicts(checkout, self._task_id)
        state.task_id = self._task_id
        self._line.save()
        self._context.note_task(self._task_id, self._line)

    async def _mend(self, repository: Repository, checkout: Checkout) -> bool:
        """Bring the checkout into working order, and return whether nothing of it was lost."""
        had_files = checkout.path.is_dir() and not checkout.path.is_symlink()
        had_history = (checkout.git_dir / "HEAD").exists()
        if not had_history and (repository.url or not had_files or checkout.state.start != ROOT):
            checkout.state.start = ""
        disk.make_folder(checkout.path, self._context.as_tool.user)
        if repository.url:
            await self._connect(repository.url, checkout)
        elif had_history:
            await checkout.create()
        if had_history:
            await checkout.mend_index()
            if not had_files:
                checkout.state.setup = ""
                await checkout.reset(await checkout.head())
                self._say(f"The folder of {checkout.name} was gone, and is checked out again.")
            if ref := await merges.abandon_rebase(checkout):
                self._say(f"An unfinished rebase in {checkout.name} was undone; {ref} keeps its files.")
            if checkout.is_merging:
                await merges.commit(checkout, "Conclude an unfinished merge", self._task_id)
                self._say(f"An unfinished merge in {checkout.name} was committed as it stood.")
        return had_files and bool(checkout.state.start)

    async def _connect(self, url: str, checkout: Checkout) -> None:
        clone = self._context.clones.of(url)
        checkout.state.url = url
        checkout.state.clones = sorted({*checkout.state.clones, clone.path.name})
        self._line.save()
        try:
            with trying_to(f"fetch {without_password(url)}"):
                if (path := clone.local_path) and not os.access(path, os.R_OK):
                    raise ProgramFailed("this runtime has no such folder, or may not read it")
                await clone.fetch()
        except FilesError as error:
            # Work that is under way can do without news; new work must not start from a stale copy.
            if not checkout.state.start or not clone.path.exists():
                raise
            self._say(f"{error} The work goes on with the copy that this runtime has.")
        await checkout.create(await self._context.identity())
        await checkout.borrow_from(clone)

    async def _restore(self, checkouts: list[Checkout]) -> None:
        """Restore the first checkpoint that is whole. No file changes before all of it is here."""
        for checkpoint in self._files.checkpoints:
            work = checkpoint.work
            shares = [(c, share) for c in checkouts if (share := fetching.share_of(c, work.repositories))]
            try:
                for checkout, share in shares:
                    await fetching.fetch(self._context, checkout, work, share, checkpoint)
                await self._restore_session(checkpoint)
            except (ProgramFailed, DataLoss, NotFound, zipfile.BadZipFile) as error:
                self._say(f"Checkpoint {checkpoint.id[:8]} was refused: {str(error).rstrip('.')}.")
                continue
            except TaskyardError as error:  # it may well be whole, so an older one must not take its place
                raise FilesError(f"Cannot download checkpoint {checkpoint.id[:8]}: {error}") from error
            for checkout, share in shares:
                await self._restore_files(checkout, checkpoint, share)
            age = max(datetime.now(UTC) - checkpoint.create_time.ToDatetime(UTC), timedelta())
            taker = checkpoint.attempt
            when = (
                f"attempt {taker.number}" if taker.task_id == self._task_id else f"task {taker.task_id[:8]}"
            )
            self._say(f"Restored checkpoint {checkpoint.id[:8]}, taken {format_duration(age)} ago in {when}.")
            return
        if self._files.checkpoints:
            self._say("No checkpoint could be restored, so the work goes on from what this runtime can find.")
        for checkout in checkouts:
            if share := fetching.share_of(checkout, self._files.earlier_work.repositories):
                await self._take_up(checkout, share)

    async def _take_up(self, checkout: Checkout, share: RepositoryWork) -> None:
        """Go on from work that no checkpoint holds any more, or else say that it is gone."""
        tip = tip_of(share)
        if tip == (share.base_commit or ROOT):
            return
        if not await fetching.find_published(self._context, checkout, tip):
            gone = (
                f"The files that task {self._files.earlier_work.task_id[:8]} left in {checkout.name} are "
                "gone: they are in no checkpoint, and not in the repository."
            )
            self._say(gone)
            self._folder.losses.append(gone)
        elif not checkout.state.start or not await checkout.git.contains(
            await checkout.head(), share.head_commit
        ):
            head = share.head_commit
            published = await checkout.git.resolve(f"refs/remotes/origin/{checkout.branch}")
            if published and await checkout.git.contains(published, tip):
                head = tip = published
            await self._replace(checkout, head, tip)
            checkout.state.base, checkout.state.start = share.base_commit, head
            checkout.state.pull_request_url = share.pull_request_url
            self._line.state.task_id = ""
            self._line.save()
            self._say(f"The work in {checkout.name} goes on from its branch in the repository.")

    async def _restore_session(self, checkpoint: Checkpoint) -> None:
        if any(part.name == sessions.PART for part in checkpoint.parts):
            session = sessions.SessionFiles(checkpoint.provider, checkpoint.session_id, self._line.session)
            with tempfile.TemporaryFile(dir=self._context.root) as archive:
                await self._context.store.download(checkpoint, sessions.PART, archive)
                await asyncio.to_thread(session.unpack, archive)
            self._folder.session = session

    async def _restore_files(self, checkout: Checkout, checkpoint: Checkpoint, share: RepositoryWork) -> None:
        state = checkout.state
        is_latest = state.start and self._files.continue_local
        if is_latest and not await checkout.git.contains(share.head_commit, await checkout.head()):
            return  # only the folder was lost, and the commits here go further than the checkpoint's
        await self._replace(checkout, share.head_commit, tip_of(share))
        state.base, state.pull_request_url = share.base_commit, share.pull_request_url
        # Commits that came by way of the repository may lack a start that the agent rewrote.
        known = share.start_commit == ROOT or await checkout.git.resolve(share.start_commit)
        state.start = share.start_commit if known else checkout.base
        self._line.state.task_id = checkpoint.attempt.task_id
        self._line.save()

    async def _fetch_inputs(self, checkout: Checkout) -> list[tuple[Work, RepositoryWork]]:
        inputs = []
        for work in self._files.inputs:
            if share := fetching.share_of(checkout, work.repositories):
                try:
                    await fetching.fetch(self._context, checkout, work, share)
                except (ProgramFailed, TaskyardError) as error:
                    why = str(error).rstrip(".")
                    raise FilesError(f"Cannot get the work of task {work.task_id[:8]}: {why}.") from error
                inputs.append((work, share))
        return inputs

    async def _begin(self, repository: Repository, checkout: Checkout, inputs: list[RepositoryWork]) -> None:
        base = head = ""
        if inputs:
            base, head = inputs[0].base_commit, tip_of(inputs[0])
            for other in inputs[1:]:  # the latest, or what the repository gained between would count as work
                if other.base_commit and (not base or await checkout.git.contains(other.base_commit, base)):
                    base = other.base_commit
        elif repository.url:
            clone = self._context.clones.of(repository.url)
            chosen = self._files.start_commits.get(repository.name, "")
            await clone.require(chosen)
            base = head = chosen or await clone.tip(repository.base_branch)
            has_run = (
                self._files.continue_local or self._files.checkpoints or self._files.earlier_work.task_id
            )
            if has_run and (published := await clone.git.resolve(checkout.ref)):
                base, head = await clone.git.ask("merge-base", base, published), published
                self._say(f"The work in {checkout.name} goes on from its branch in the repository.")
        await self._replace(checkout, head or ROOT, head or ROOT)
        checkout.state.base, checkout.state.start = base, head or ROOT
        self._line.state.task_id = ""
        self._line.save()

    async def _replace(self, checkout: Checkout, head: str, tip: str) -> None:
        """Put other work in the checkout, keeping within reach whatever of its own that lacks."""
        if (checkout.state.start or checkout.has_files) and not self._files.review_only:
            here = await checkout.snapshot()
            is_kept = here.tip == ROOT or await checkout.git.contains(tip, here.tip)
            if not is_kept and await checkout.git.run("diff-tree", "-r", here.tip, tip):
                ref = await checkout.rescue(here.tip)
                self._say(f"What this runtime had in {checkout.name} is kept as {ref} in {checkout.git_dir}.")
        checkout.state.start = checkout.state.setup = ""
        self._line.save()
        await checkout.reset(head, tip)

    async def _take_users_commits(self, checkout: Checkout) -> None:
        """Merge what the user has committed to the line's branch in their own clone."""
        clone = self._context.clones.of(checkout.state.url)
        if not clone.own_clone or not (tip := await clone.git.resolve(checkout.ref)):
            return
        # A commit that an earlier task's result holds is not new, even if the agent has since rewritten it.
        own_clone = Git(self._context.as_owner(clone.own_clone), "-C", clone.own_clone)
        if not await own_clone.ask("for-each-ref", "--count=1", "--contains", tip, TASK_REFS):
            await self._merge(checkout, tip, f"Merge {checkout.branch}", "your commits on its branch")

    async def _catch_up(self, checkout: Checkout) -> None:
        """Take in what a lost attempt or a person pushed to the branch, or the next push would be refused."""
        clone = self._context.clones.of(checkout.state.url)
        tip = "" if clone.own_clone else await clone.git.resolve(checkout.ref)
        if tip and not await checkout.has_had(tip):
            await self._merge(
                checkout, tip, f"Merge origin/{checkout.branch}", "what was pushed to its branch"
            )

    async def _merge(self, checkout: Checkout, tip: str, subject: str, what: str) -> None:
        if tip != ROOT and not await checkout.git.contains(await checkout.head(), tip):
            await merges.gather(checkout, "Keep uncommitted work", self._task_id)
            await merges.merge(checkout, tip, subject, self._task_id)
            self._say(f"Merged {what} into {checkout.name}.")

    def _mention_strangers(self) -> None:
        for work in self._files.inputs:
            used = [fetching.share_of(checkout, work.repositories) for checkout in self._folder.checkouts]
            for share in work.repositories:
                if share not in used and share.total_changes.files_changed:
                    self._say(
                        f"Task {work.task_id[:8]} also changed {share.name}, which this task does not have."
                    )
