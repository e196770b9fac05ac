"""Showing a branch outside the runtime: in the user's own clone, on a remote, and as a pull request."""

import re
from pathlib import Path

from taskyard.core.text import headline, shorten
from taskyard.runtime_agent.files import bundles, forks
from taskyard.runtime_agent.files.checkout import ROOT, Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed, trying_to
from taskyard.runtime_agent.files.programs import Git, without_password
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_stream_pb2 import Assignment

TASK_REFS = "refs/taskyard/tasks"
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
        self._clone = context.clones.of(repository.url)
        self._where = without_password(repository.url)

    async def run(self, completed: bool, answer: str) -> list[str]:
        checkout, repository = self._checkout, self._repository
        head = await checkout.head()
        own_clone = self._clone.own_clone
        notices = []
        if own_clone and head != ROOT:
            try:
                await self._deliver(own_clone, head)
            except (ProgramFailed, OSError) as error:
                notices.append(f"The branch {checkout.branch} in {own_clone} was left as it is: {error}.")
        if completed and (repository.push or repository.pull_request) and head != checkout.base:
            with trying_to(f"push {checkout.branch} to {'the origin of ' if own_clone else ''}{self._where}"):
                await self._push(own_clone, head)
            checkout.state.published = checkout.state.pushed = head
            notices.append(f"Pushed {checkout.branch} of {checkout.name}.")
            if repository.pull_request:
                notices.append(await self._request_pull(own_clone, answer))
        return notices

    async def _deliver(self, path: Path, head: str) -> None:
        """Set the branch in a local repository. Its files, index and HEAD stay as they are."""
        checkout = self._checkout
        git = Git(self._context.as_owner(path), "-C", path)
        task_ref = f"{TASK_REFS}/{self._assignment.attempt.task_id}"
        await bundles.copy(checkout.git, git, checkout.state.base, head, self._context.root)
        found = await git.text("for-each-ref", "--format=%(objectname)%(worktreepath)", checkout.ref)
        tip, worktree = found[:40], found[40:]
        # The branch may leave a commit behind only if some task's ref keeps it.
        is_ours = (
            not tip
            or await git.contains(head, tip)
            or await git.text("for-each-ref", "--contains", tip, TASK_REFS)
        )
        await git.run("update-ref", "--create-reflog", task_ref, head)
        checkout.state.published = head
        if tip != head:
            if worktree or not is_ours:
                why = (
                    f"it is checked out in {worktree}" if worktree else "it has commits that this work lacks"
                )
                raise ProgramFailed(f"{why}; `git merge {task_ref}` brings the work in")
            await git.run("update-ref", "-m", "taskyard", checkout.ref, head, tip)

    async def _push(self, own_clone: Path | None, head: str) -> None:
        checkout, path = self._checkout, self._clone.local_path
        if own_clone:
            git, remote = Git(self._context.as_owner(own_clone), "-C", own_clone), "origin"
        elif path and self._context.as_owner(path).user:
            return await self._deliver(path, head)  # a push would run that user's hooks as root
        else:
            git, remote = self._clone.git, self._clone.url
            await bundles.copy(checkout.git, git, checkout.state.base, head, self._context.root)
        # The agent may have rewritten what an earlier task pushed. Nobody else's commits are overwritten.
        tip = (await git.text("ls-remote", "--", remote, checkout.ref))[:40]
        lease = [f"--force-with-lease={checkout.ref}:{tip}"] if tip and await checkout.has_had(tip) else []
        await git.run("push", "--quiet", *lease, "--", remote, f"{head}:{checkout.ref}")
        return None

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
