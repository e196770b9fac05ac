"""Making a line's folder ready for an attempt: mend what is here, restore what is newer, merge the inputs."""

from taskyard.core.errors import TaskyardError
from taskyard.runtime_agent.files import bases, disk, filters, foundations, merges, shares, sparse, worktree
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import FilesError, ProgramFailed, trying_to
from taskyard.runtime_agent.files.fetching import Fetching
from taskyard.runtime_agent.files.folder import Folder
from taskyard.runtime_agent.files.programs import without_password
from taskyard.runtime_agent.files.publishing import TASK_REFS
from taskyard.runtime_agent.files.restoring import Restoring
from taskyard.runtime_agent.files.sources import Sources
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.work_pb2 import RepositoryWork, Work


class Opening:
    """One opening of a work folder. What it has to tell goes to the folder's `notices`."""

    def __init__(self, context: FilesContext, folder: Folder) -> None:
        self._context = context
        self._folder = folder
        self._line = folder.line
        self._files = folder.assignment.files
        self._task_id = folder.assignment.attempt.task_id
        self._say = folder.notices.append
        self._sources = Sources(context, folder.line, folder.notices)
        self._restoring = Restoring(self._sources, folder)

    async def run(self) -> None:
        """Leave each checkout with the files that the agent is to start from."""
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
            await self._restoring.run([] if files.review_only else stale)

        by_task = {each.work.task_id: each for each in files.foundations}
        for repository, checkout in self._folder.places:
            inputs = await self._fetch_inputs(checkout)
            checkout.state.foundations = foundations.tips(checkout, files.foundations)
            # A blocker's work is merged into the base branch as that is now, where other blockers may be.
            starts = [share for work, share in inputs if work.task_id not in by_task or not repository.url]
            if files.review_only or not checkout.state.start:
                with trying_to(f"start work in {without_password(repository.url) or 'the scratch folder'}"):
                    await self._begin(repository, checkout, starts)
            if repository.url:  # A merge commits, so the filters must be in order before it.
                await self._complete(checkout)
            for work, share in inputs:
                what, tip = f"the work of task {work.task_id[:8]}", shares.tip_of(share)
                if foundation := by_task.get(work.task_id):
                    what = f"the work of issue {foundation.issue_number}"
                    tip = await foundations.commit_to_merge(checkout, foundation)
                await self._merge(checkout, tip, f"Merge {share.branch}", what)
        self._mention_strangers()

        for repository, checkout in self._folder.places:
            await self._note_start(repository, checkout)
            self._folder.conflicts[checkout.name] = await merges.conflicts(checkout, self._task_id)
        state.task_id = self._task_id
        self._line.save()
        self._context.note_task(self._task_id, self._line)

    async def _mend(self, repository: Repository, checkout: Checkout) -> bool:
        """Bring the checkout into working order, and return whether nothing of it was lost."""
        had_files = checkout.path.is_dir() and not checkout.path.is_symlink()
        had_history = (checkout.git_dir / "HEAD").exists()
        if not had_history and (repository.url or not had_files or checkout.state.start != checkout.root):
            checkout.state.start, checkout.state.sparse, checkout.state.submodules = "", [], {}
        disk.make_folder(checkout.path, self._context.as_tool.user)
        if repository.url:
            await self._connect(repository, checkout)
        elif had_history:
            await checkout.create()
        if had_history:
            if not had_files:
                await checkout.mend_index()
                checkout.state.setup = ""
                await worktree.reset(checkout, await checkout.head())
                self._say(f"The folder of {checkout.name} was gone, and is checked out again.")
            for each in checkout.with_submodules():
                await self._conclude(each)
        return had_files and bool(checkout.state.start)

    async def _connect(self, repository: Repository, checkout: Checkout) -> None:
        """Fetch the repository, and what the work that is here builds on."""
        state, folders = checkout.state, sparse.tidy(repository.sparse)
        before, state.sparse = state.sparse, folders
        await self._sources.connect(checkout, repository.url)
        default_branch = self._sources.clone_of(checkout).refs.default_branch
        state.base_branch = repository.base_branch or state.base_branch or default_branch
        if state.start:
            try:
                await self._sources.provide_base(checkout, state.base)
            except FilesError as error:
                self._say(f"{error} The work goes on with what this runtime has.")
        if folders or before:
            await sparse.apply(checkout.git, folders)

    async def _conclude(self, checkout: Checkout) -> None:
        """Finish or undo whatever git was doing when the last attempt ended."""
        await checkout.mend_index()
        if ref := await merges.abandon_rebase(checkout):
            self._say(f"An unfinished rebase in {checkout.name} was undone; {ref} keeps its files.")
        if checkout.is_merging:
            await merges.commit(checkout, "Conclude an unfinished merge", self._task_id)
            self._say(f"An unfinished merge in {checkout.name} was committed as it stood.")

    async def _fetch_inputs(self, checkout: Checkout) -> list[tuple[Work, RepositoryWork]]:
        inputs = []
        for work in self._files.inputs:
            if share := shares.share_of(checkout, work.repositories):
                try:
                    await Fetching(self._sources, work).share(checkout, share)
                except (ProgramFailed, TaskyardError) as error:
                    why = str(error).rstrip(".")
                    raise FilesError(f"Cannot get the work of task {work.task_id[:8]}: {why}.") from error
                inputs.append((work, share))
        return inputs

    async def _begin(self, repository: Repository, checkout: Checkout, inputs: list[RepositoryWork]) -> None:
        """Start a line from its first input, from its published branch, or from the repository."""
        base = head = ""
        if inputs:
            base, head = inputs[0].base_commit, shares.tip_of(inputs[0])
            # The latest base is taken, or what the repository gained in between would count as work.
            for other in inputs[1:]:
                if other.base_commit and (not base or await checkout.git.contains(other.base_commit, base)):
                    base = other.base_commit
        elif repository.url:
            clone, files = self._sources.clone_of(checkout), self._files
            chosen = files.start_commits.get(repository.name, "")
            await clone.require(chosen)
            base = head = chosen or await clone.tip(repository.base_branch)
            has_run = files.continue_local or files.checkpoints or files.earlier_work.task_id
            if has_run and (published := await clone.branch(checkout.branch)):
                base, head = await clone.git.ask("merge-base", base, published), published
                await self._sources.provide_files(checkout, head, base)
                self._say(f"The work in {checkout.name} goes on from its branch in the repository.")
            await self._sources.provide_base(checkout, base)
        branch = inputs[0].base_branch if inputs else ""
        share = RepositoryWork(base_commit=base, base_branch=branch, head_commit=head or checkout.root)
        await self._restoring.replace(checkout, share)

    async def _complete(self, checkout: Checkout) -> None:
        """Fill the submodules, and say what the checkout lacks."""
        await self._sources.settle_submodules(checkout)
        await self._sources.provide_news(checkout)
        for each in checkout.with_submodules():
            self._folder.notices += await filters.stand_in_for_missing(each)
        for folder in await sparse.absent(checkout.git, await checkout.head(), checkout.state.sparse):
            self._say(f"{checkout.name} has no folder {folder}, which its `sparse` names.")

    async def _note_start(self, repository: Repository, checkout: Checkout) -> None:
        """Merge what others added to the line's branch, and note where the task's own work begins."""
        is_shared = repository.url and not self._files.review_only
        if is_shared:
            await self._take_users_commits(checkout)
        for each in checkout.with_submodules():
            if self._line.state.task_id != self._task_id or not each.state.start:
                each.state.start = await each.head()
        if is_shared and (repository.push or repository.pull_request):
            await self._catch_up(checkout)

    async def _take_users_commits(self, checkout: Checkout) -> None:
        """Merge what the user has committed to the line's branch in their own clone."""
        clone = self._sources.clone_of(checkout)
        if not clone.own_clone or not (tip := await clone.branch(checkout.branch)):
            return
        # A commit that an earlier task's result holds is not new, even if the agent has since rewritten it.
        if not await checkout.git.contains(await checkout.head(), tip) and not await clone.as_owner().ask(
            "for-each-ref", "--count=1", "--contains", tip, TASK_REFS
        ):
            await self._merge_published(
                checkout, tip, f"Merge {checkout.branch}", "your commits on its branch"
            )

    async def _catch_up(self, checkout: Checkout) -> None:
        """Take in what a lost attempt or a person pushed to the branch, or the next push would be refused."""
        clone = self._sources.clone_of(checkout)
        tip = "" if clone.own_clone else await clone.branch(checkout.branch)
        if tip and not await checkout.has_had(tip):
            subject = f"Merge origin/{checkout.branch}"
            await self._merge_published(checkout, tip, subject, "what was pushed to its branch")

    async def _merge_published(self, checkout: Checkout, tip: str, subject: str, what: str) -> None:
        await self._sources.provide_files(checkout, tip, checkout.state.base)
        await self._merge(checkout, tip, subject, what)
        await bases.follow(checkout, self._context, may_fetch=False)
        await self._sources.provide_base(checkout, checkout.state.base)
        await self._sources.settle_submodules(checkout)

    async def _merge(self, checkout: Checkout, tip: str, subject: str, what: str) -> None:
        if tip != checkout.root and not await checkout.git.contains(await checkout.head(), tip):
            await merges.gather(checkout, "Keep uncommitted work", self._task_id)
            await merges.merge(checkout, tip, subject, self._task_id)
            self._say(f"Merged {what} into {checkout.name}.")

    def _mention_strangers(self) -> None:
        for work in self._files.inputs:
            used = [shares.share_of(checkout, work.repositories) for checkout in self._folder.checkouts]
            for share in work.repositories:
                if share not in used and share.total_changes.files_changed:
                    self._say(
                        f"Task {work.task_id[:8]} also changed {share.name}, which this task does not have."
                    )
