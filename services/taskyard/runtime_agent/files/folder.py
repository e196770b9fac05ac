"""A line's folder, while one attempt has it open."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskyard.checkpoints.sessions import SessionFiles
from taskyard.core.forges.text import closing_nothing
from taskyard.core.text import headline
from taskyard.runtime_agent.files import (
    bases,
    commit_messages,
    disk,
    leftovers,
    merges,
    packing,
    reuse,
    shared_branch,
    shares,
    worktree,
)
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.checkout_state import Snapshot
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import FilesError, NotSaved, ProgramFailed, trying_to
from taskyard.runtime_agent.files.line_folder import SCRATCH
from taskyard.runtime_agent.files.publishing import Publication
from taskyard.runtime_agent.files.sources import Sources
from taskyard.runtime_agent.system.removal import remove_tree
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_stream_pb2 import Assignment
from taskyard.v1.task_pb2 import FAILURE_CAUSE_CONFLICT
from taskyard.v1.work_pb2 import Checkpoint, Work

_LISTED = 50  # A prompt or a message names at most this many files or commits.
_LONGEST_CHAIN = 50  # The store keeps a whole chain of interim checkpoints, and reads it to serve the last.


@dataclass(frozen=True)
class Setup:
    """A repository's shell command, to run as the tool's user before the tool."""

    repository: str
    command: str
    cwd: Path


class Folder:
    """An attempt's files. Its methods raise FilesError, DiskFault or OSError, unless they say otherwise."""

    def __init__(self, context: FilesContext, assignment: Assignment, release: Callable[[], None]) -> None:
        files = assignment.files
        self.assignment = assignment
        self.line = context.line(files.line_id)
        self.is_new = not self.line.path.exists()  # No attempt has worked here before.
        self.line.state.branch = files.branch
        repositories = list(files.repositories) or [Repository(name=SCRATCH)]
        self.checkouts = [self.line.checkout(repository.name) for repository in repositories]
        self.places = list(zip(repositories, self.checkouts, strict=True))
        self.cwd = self.checkouts[0].path if len(self.checkouts) == 1 else self.line.work
        # For the tool, the set-up and the check: their git must not find a repository around the data folder.
        self.environment = {"GIT_CEILING_DIRECTORIES": str(self.line.path)}
        self.notices: list[str] = []  # Opening puts its sentences for the log here.
        self.losses: list[str] = []  # These tell the agent of earlier work that is gone.
        self.conflicts: dict[str, list[str]] = {}
        # A session that was restored from a checkpoint must be imported before it is resumed.
        self.session: SessionFiles | None = None
        last_final = next((each for each in files.checkpoints if each.final), None)
        self.kept_parts = reuse.KeptParts(self.line.kept_parts, last_final)
        self._interim_chain: list[Checkpoint] = []  # Each of these may reuse the one before it.
        self._context = context
        self._release: Callable[[], None] | None = release
        self._packed_content: object = None
        self._packed_folder: Path | None = None

    @property
    def needs_tool(self) -> bool:
        """Whether the agent must run. A task that only merges needs it only for conflicts."""
        return not self.assignment.files.merge_only or any(self.conflicts.values())

    @property
    def setups(self) -> list[Setup]:
        """The set-up commands that have yet to run in this folder."""
        return [
            Setup(checkout.name, repository.setup, checkout.path)
            for repository, checkout in self.places
            if repository.setup and repository.setup != checkout.state.setup
        ]

    @property
    def briefing(self) -> str:
        """For either prompt: the layout and the conflicts to resolve. Often empty."""
        text = "".join(f"\n\n{loss}" for loss in self.losses)
        if len(self.checkouts) > 1:
            names = ", ".join(f"{checkout.name}/" for checkout in self.checkouts)
            text += f"\n\nEach of these folders is a git repository, and only files in them are kept: {names}"
        if (paths := self._from_cwd(self.conflicts)) and not self.assignment.files.review_only:
            text += (
                "\n\nOther work was merged into yours, and these files had conflicts. The merge is committed "
                "as git left it. First edit them so that both sides' intentions hold and no conflict marker "
                "remains; where one has no markers, check that the right version was kept.\n"
            ) + _bullets(paths)
        return text

    def set_up(self, setup: Setup) -> None:
        """Note that the command succeeded, so that it is not due again."""
        with trying_to("note the set-up"):
            self.line.state.checkouts[setup.repository].setup = setup.command
            self.line.save()

    async def progress(self) -> str:
        """What was done so far, to append to a fresh session's prompt; empty if nothing was."""
        try:
            described = await self.describe()
        except FilesError:
            return ""  # The agent may be able to repair the checkout, but only if it gets to run.
        text = ""
        for checkout, work in zip(self.checkouts, described.repositories, strict=True):
            if files := work.total_changes.files:
                span = f"{checkout.base}..{work.head_commit}"
                subjects = await checkout.git.ask("log", "--no-merges", "--reverse", "--format=%s", span)
                place = f"{work.name}/" if len(self.checkouts) > 1 else "this folder"
                changed = [f"{file.path} (+{file.insertions} -{file.deletions})" for file in files]
                text += (
                    f"\n\nWork has already been done in {place}. Files changed so far:\n{_bullets(changed)}"
                )
                if subjects:
                    text += f"\nCommits so far:\n{_bullets([headline(s) for s in subjects.splitlines()])}"
        return text

    async def commit(self, answer: str = "") -> str:
        """Commit what the tool left, and return `Work.commit`. Its answer goes into the message.

        Leftover conflict markers raise, after the commit.
        """

        def message(checkout: Checkout, changed: Sequence[str]) -> str:
            paths, is_first = list(map(shares.printable, changed)), checkout.state.start == checkout.base
            composed = commit_messages.compose(self.assignment.title, answer, paths, is_first=is_first)
            return closing_nothing(composed) if any(each.forge for each, _ in self.places) else composed

        unresolved = {}
        with trying_to("commit the work"):
            for repository, checkout in self.places:
                await checkout.unlock()
                if self.assignment.files.review_only:
                    await worktree.reset(checkout, checkout.state.start)
                elif not checkout.blank:
                    for each in checkout.with_submodules():
                        await merges.abandon_rebase(each)
                    await merges.gather(checkout, message, task_id := self.assignment.attempt.task_id)
                    if repository.forge and (repository.push or repository.pull_request):
                        await shared_branch.take_in(checkout, Sources(self._context, self.line, []), task_id)
                    for each in checkout.with_submodules():
                        await leftovers.refuse_dangling_submodules(each)
                    await bases.follow(checkout, self._context, may_fetch=True)
                    unresolved[checkout.name] = await merges.conflicts(checkout)
        if paths := self._from_cwd(unresolved):
            raise FilesError(
                f"Conflict markers are left in {', '.join(paths[:_LISTED])}.", FAILURE_CAUSE_CONFLICT
            )
        return await self.commit_id()

    async def commit_id(self) -> str:
        """The `Work.commit` of what is committed now."""
        with trying_to("read the branch"):
            return shares.covering([await checkout.head() for checkout in self.checkouts])

    async def revert(self) -> None:
        """Drop what the check wrote after the commit."""
        with trying_to("drop what the check wrote"):
            for checkout in self.checkouts:
                await checkout.unlock()
                await worktree.reset(checkout, await checkout.head())

    async def publish(self, *, completed: bool, answer: str = "") -> list[str]:
        """Show the branch in local repositories; push and open pull requests if completed.

        Returns notices, which also name whatever the branch lacks of what the tool wrote.
        """
        if self.assignment.files.review_only:
            return []
        with trying_to("publish the branch"):
            notices = leftovers.describe_strays(self.line.work, list(self.line.state.checkouts))
            for checkout in self.checkouts:
                notices += leftovers.describe_unsaved(checkout, (await worktree.snapshot(checkout)).unsaved)
            for repository, checkout in self.places:
                if repository.url:
                    publication = Publication(self._context, self.assignment, repository, checkout)
                    notices += await publication.run(completed, answer)
                    self.line.save()
        return notices

    async def describe(self) -> Work:
        """The files as they are, without `checkpoint_id`."""
        with trying_to("read the files"):
            return await self._describe([await worktree.snapshot(checkout) for checkout in self.checkouts])

    async def pack(self, session: SessionFiles | None, *, final: bool, max_bytes: int) -> Checkpoint | None:
        """Write a checkpoint to disk; None if it is not final and nothing changed. Raises only NotSaved."""
        for repository, _ in self.places:
            if repository.no_checkpoints:
                raise NotSaved(f"the repository {repository.name} allows no checkpoints")
        try:
            snapshots = [await worktree.snapshot(checkout) for checkout in self.checkouts]
            session_digest = await asyncio.to_thread(session.digest) if session else ""
            content = [snapshot.content for snapshot in snapshots], session_digest
            if content == self._packed_content and not final:
                return None
            checkpoint = Checkpoint(
                id=secrets.token_hex(16),
                attempt=self.assignment.attempt,
                line_id=self.assignment.files.line_id,
                work=await self._describe(snapshots),
                final=final,
            )
            checkpoint.work.checkpoint_id = checkpoint.id
            try:
                await self._pack(checkpoint, session, max_bytes)
            except NotSaved:
                self._packed_content = content  # Content that is too large is not packed again.
                raise
        except (ProgramFailed, OSError) as error:
            self._packed_content = None
            raise NotSaved(f"no checkpoint could be taken ({error})") from error
        self._packed_content = content
        return checkpoint

    def close(self) -> None:
        """Let clean-up and the line's next attempt have the folder."""
        if self._release:
            remove_tree(self.line.session)
            remove_tree(self.line.interim_parts)
            with suppress(OSError):
                self.line.save()
            self._release()
            self._release = None

    async def _pack(self, checkpoint: Checkpoint, session: SessionFiles | None, max_bytes: int) -> None:
        folder = self._context.outbox / checkpoint.id
        try:
            await packing.pack(
                folder, checkpoint, self.checkouts, session, max_bytes, self._context.clones, self.kept_parts
            )
            await packing.seal(folder, checkpoint, self._reusable_for(checkpoint))
        except BaseException:
            await disk.remove(folder)
            raise
        superseded, self._packed_folder = self._packed_folder, folder
        if superseded:
            await disk.remove(superseded)

    def _reusable_for(self, checkpoint: Checkpoint) -> reuse.KeptParts:
        """An interim checkpoint builds on the one before. A final one does not, so that those can go."""
        chain = [] if checkpoint.final or len(self._interim_chain) == _LONGEST_CHAIN else self._interim_chain
        self._interim_chain = [*chain, checkpoint]
        return reuse.KeptParts(self.line.interim_parts, chain[-1]) if chain else self.kept_parts

    async def _describe(self, snapshots: Sequence[Snapshot]) -> Work:
        for checkout in self.checkouts:
            await bases.follow(checkout, self._context, may_fetch=False)
        return Work(
            task_id=self.assignment.attempt.task_id,
            runtime_id=self._context.runtime_id,
            commit=shares.covering([snapshot.head for snapshot in snapshots]),
            repositories=[
                await shares.describe(*pair) for pair in zip(self.checkouts, snapshots, strict=True)
            ],
        )

    def _from_cwd(self, paths: dict[str, list[str]]) -> list[str]:
        several = len(self.checkouts) > 1
        return [f"{name}/{path}" if several else path for name, found in paths.items() for path in found]


def _bullets(items: Sequence[str]) -> str:
    more = ["and more"] if len(items) > _LISTED else []
    return "\n".join(f"- {item}" for item in [*items[:_LISTED], *more])
