"""Showing a branch outside the runtime: in the user's own clone, on a remote, and as a pull request."""

import re
from pathlib import Path

from taskyard.core.text import headline, shorten
from taskyard.runtime_agent.files import bundles, forks, lfs_remotes, staging
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.clones import REMOTE
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed, trying_to
from taskyard.runtime_agent.files.programs import Git, without_password
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_stream_pb2 import Assignment

TASK_REFS = "refs/taskyard/tasks"
_SMALL_REPOSITORY_KIB = 256 * 1024
_PUSH = ("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no")
_BODY_BYTES = 60_000  # GitHub refuses a description of over 65,536 characters


class Publication:
    """One checkout's committed head on its way out."""

    def __init__(
        self, context: FilesContext, assignment: Assignment, repository: Repository, checkout: Checkout
    ) -> None:
        self._context = context
        self._assignment = assignment
        self._repository = repository
        self._checkout = checkout
        self._clone = context.clones.of(checkout.state.url)
        self._where = without_password(checkout.state.url)

    async def run(self, completed: bool, answer: str) -> list[str]:
        """Deliver the head to the user's clone, and push it if that is due. Returns notices."""
        checkout, repository = self._checkout, self._repository
        head = await checkout.head()
        pushes = completed and (repository.push or repository.pull_request) and head != checkout.base
        notices = await self._publish(head, pushes)
        # The connector opens the pull requests of issues in a repository that has a forge.
        if pushes and repository.pull_request and not (repository.forge and self._assignment.issue_id):
            notices.append(await self._request_pull(self._clone.own_clone, answer))
        return notices

    async def _publish(self, head: str, pushes: bool) -> list[str]:
        """Submodules go first, so that no published commit points to one that cannot be fetched."""
        checkout, own_clone = self._checkout, self._clone.own_clone
        notices = []
        links = await staging.gitlinks(checkout.git, checkout.state.submodules, head)
        for child in checkout.known_submodules:
            if link := links.get(child.subpath):
                inner = Publication(self._context, self._assignment, self._repository, child)
                notices += await inner._publish_submodule(link, pushes, is_awaited=bool(own_clone))
        if own_clone and head != checkout.root:
            try:
                await self._deliver(head)
            except (ProgramFailed, OSError) as error:
                notices.append(f"The branch {checkout.branch} in {own_clone} was left as it is: {error}.")
        if pushes:
            with trying_to(f"push {checkout.branch} to {'the origin of ' if own_clone else ''}{self._where}"):
                branch = await self._push(head)
            checkout.state.published = checkout.state.pushed = head
            notices.append(f"Pushed {branch} of {checkout.name}.")
        return notices

    async def _publish_submodule(self, commit: str, pushes: bool, is_awaited: bool) -> list[str]:
        """`is_awaited` says that the user's clone gets the commit that points to this one."""
        checkout, clone = self._checkout, self._clone
        if await checkout.git.contains(checkout.base, commit) or not await checkout.git.resolve(commit):
            return []
        git, refs = (clone.as_owner(), "refs/remotes") if clone.own_clone else (clone.git, "refs/heads")
        if await git.resolve(commit) and await git.text(
            "for-each-ref", "--contains", commit, refs, "refs/tags"
        ):
            checkout.state.published = commit
            return []
        if pushes or clone.own_clone or not is_awaited:
            return await self._publish(commit, pushes)
        return [
            f"Your clone has not checked out the submodule {checkout.name.partition('/')[2]}, so it lacks "
            "the work in there; `taskyard issue checkout` brings that too."
        ]

    async def _copy_to(self, git: Git, head: str) -> bool:
        """Copy the commits that a repository lacks, and return whether there were any."""
        state = self._checkout.state
        known = [state.base, state.start, state.published, await git.resolve(self._checkout.ref)]
        return await bundles.copy(self._checkout.git, git, known, head, self._context.root)

    async def _deliver(self, head: str) -> None:
        """Set the branch in a local repository. Its files, index and HEAD stay as they are."""
        checkout, git = self._checkout, self._clone.as_owner()
        task_ref = f"{TASK_REFS}/{self._assignment.attempt.task_id}"
        if contents := await lfs_remotes.in_repository(self._clone):
            await lfs_remotes.hand_over(checkout, self._clone, head, contents)
        has_grown = await self._copy_to(git, head)
        found = await git.text("for-each-ref", "--format=%(objectname)%(worktreepath)", checkout.ref)
        tip, worktree = found[: len(head)], found[len(head) :]
        # The branch may leave a commit behind only if some task's ref keeps it.
        is_ours = (
            not tip
            or await git.contains(head, tip)
            or await git.text("for-each-ref", "--contains", tip, TASK_REFS)
        )
        await git.run("update-ref", "--create-reflog", task_ref, head)
        checkout.state.published = head
        if has_grown:
            await _combine_small_packs(git)
        if tip != head:
            if worktree or not is_ours:
                why = (
                    f"it is checked out in {worktree}" if worktree else "it has commits that this work lacks"
                )
                raise ProgramFailed(f"{why}; `git merge {task_ref}` brings the work in")
            await git.run("update-ref", "-m", "taskyard", checkout.ref, head, tip)

    async def _push(self, head: str) -> str:
        """Push the head and its LFS content, and return the branch that now has it."""
        checkout, clone = self._checkout, self._clone
        if clone.own_clone:
            git, remote = clone.as_owner(), "origin"
            # Hooks are off, so this does what Git LFS's own pre-push hook would.
            if await lfs_remotes.is_used(checkout, head):
                await git.run("lfs", "push", remote, head)
        elif clone.local_path and clone.as_owner().runner.user:
            await self._deliver(head)  # A push would run that user's hooks as root.
            return checkout.branch
        else:
            git, remote = clone.git, REMOTE
            await self._copy_to(git, head)
            await lfs_remotes.push(checkout, clone, head)
        ref, options = checkout.ref, []
        tip = (await git.text("ls-remote", "--", remote, ref))[: len(head)]
        if tip and checkout.parent:
            # Older commits of the parent point into what is there, so that is never replaced.
            ref = ref if await git.contains(head, tip) else f"{ref}-{head[:8]}"
        elif tip and not self._repository.forge and await checkout.has_had(tip):
            # The agent may have rewritten what an earlier task pushed. Nobody else's commits are overwritten.
            options.append(f"--force-with-lease={ref}:{tip}")
        await git.run(*_PUSH, *options, "--", remote, f"{head}:{ref}")
        return ref.removeprefix("refs/heads/")

    async def _request_pull(self, own_clone: Path | None, answer: str) -> str:
        """The work is safe by now, so a failure here is only told."""
        state, base = self._checkout.state, self._repository.base_branch
        if not self._context.as_runtime.finds("gh"):
            return f"No pull request was opened for {self._checkout.name}: this runtime has no `gh`."
        runner = self._context.as_owner(own_clone) if own_clone else self._context.as_runtime
        head = self._checkout.branch
        if own_clone:
            head = await forks.head_of_pull_request(Git(runner, "-C", own_clone), head)
        options = [
            f"--head={head}",
            f"--title={headline(self._assignment.title)}",
            "--body-file=-",
        ]
        options += [f"--base={base}"] if base else []
        options += [] if own_clone else [f"--repo={self._where}"]
        body = shorten(answer, _BODY_BYTES).encode()
        try:
            output = await runner.run(
                "gh", "pr", "create", *options, stdin=body, cwd=own_clone or self._clone.path
            )
            said = output.decode(errors="replace")
        except ProgramFailed as error:
            if "already exists" not in (said := str(error)):
                return f"No pull request was opened for {self._checkout.name}: {error}."
        state.pull_request_url = "".join(re.findall(r"https?://\S+", said)[-1:])
        return f"The pull request for {self._checkout.name} is {state.pull_request_url or 'open'}."


async def _combine_small_packs(git: Git) -> None:
    """Keep deliveries from piling up: each is a pack, with a whole copy of every file that it changes.

    In a large repository this could take minutes, so there it is left to git's own maintenance.
    """
    sizes = re.findall(r"^size(?:-pack)?: (\d+)", await git.text("count-objects", "--verbose"), re.M)
    if sum(map(int, sizes)) < _SMALL_REPOSITORY_KIB:
        await git.ask("repack", "--quiet", "-d", "-n", "--local", "--geometric=2", "--no-write-bitmap-index")
