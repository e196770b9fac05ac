"""Committing and merging, and what is left of a merge's conflicts.

A merge is always committed, markers and all, and its message names the files in conflict. So any
number of inputs can be merged before the agent starts, and the conflicts travel with the commits.
"""

import json
import re
from collections.abc import Callable, Sequence

from taskyard.runtime_agent.files import staging, worktree
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import ProgramFailed

# A commit's message, or a function that makes it from the checkout and the paths that changed.
Message = str | Callable[[Checkout, Sequence[str]], str]

_CONFLICT = "Taskyard-Conflict"
_MARKERS = "^(<{7,} HEAD|>{7,} [0-9a-f]{40})"


def _task_trailer(task_id: str) -> str:
    return f"Taskyard-Task: {task_id}"


async def commit(checkout: Checkout, message: Message, task_id: str) -> None:
    """Commit the files as they are, in each submodule too. That also concludes a merge."""
    for each in checkout.with_submodules():
        conflicts: list[str] = []
        if each.is_merging:
            conflicts = await each.git.paths("diff-files", "-z", "--name-only", "--diff-filter=U")
        if (changed := await worktree.stage_for_commit(each)) or each.is_merging:
            text = message if isinstance(message, str) else message(each, changed)
            named = [f"{_CONFLICT}: {json.dumps(path)}" for path in sorted({*conflicts})]
            await worktree.commit_staged(each, "\n".join([text, "", _task_trailer(task_id), *named]))


async def merge(checkout: Checkout, tip: str, subject: str, task_id: str, strategy: str = "") -> None:
    """Merge into files that are all committed."""
    git = checkout.git
    options = ("--quiet", "--ff", "--no-commit", "--no-rerere-autoupdate", "--allow-unrelated-histories")
    try:
        await git.run(
            "-c", "gc.auto=0", "merge", *options, *(["--strategy", strategy] if strategy else []), tip
        )
    except ProgramFailed:
        if not checkout.is_merging:
            raise
    await _merge_submodules(checkout, tip, subject, task_id)
    await commit(checkout, subject, task_id)


async def abandon_rebase(checkout: Checkout) -> str:
    """Undo an unfinished rebase, which holds only some of the branch, and return the ref that keeps it."""
    if not any((checkout.git_dir / folder).exists() for folder in ("rebase-apply", "rebase-merge")):
        return ""
    ref = await worktree.rescue(checkout, await worktree.snapshot(checkout))
    command = "am" if (checkout.git_dir / "rebase-apply" / "applying").exists() else "rebase"
    try:
        await checkout.git.run(command, "--abort")
    except ProgramFailed:  # The rebase was killed before it had noted where it began.
        await checkout.git.run(command, "--quit")
    return ref


async def gather(checkout: Checkout, message: Message, task_id: str) -> None:
    """Commit the files, and bring them to the line's branch from wherever the agent went."""
    await commit(checkout, message, task_id)
    if await checkout.git.ask("symbolic-ref", "--quiet", "HEAD") == checkout.ref:
        return
    head, branch = await checkout.head(), await checkout.git.resolve(checkout.ref)
    if not branch or await checkout.git.contains(head, branch):
        await worktree.reset(checkout, head)
    else:
        await worktree.reset(checkout, branch)
        await merge(checkout, head, "Merge work that was done off the branch", task_id)


async def conflicts(checkout: Checkout, task_id: str = "") -> list[str]:
    """The conflicted files that still have markers; with a task, also all that its merges named."""
    if (head := await checkout.head()) == checkout.base:
        return []
    inner = [f"{c.subpath}/{path}" for c in checkout.submodules for path in await conflicts(c, task_id)]
    span = f"{checkout.base}..{head}"
    named: set[str] = set()
    own: set[str] = set()
    for message in await checkout.git.paths(
        "log", "-z", "--merges", f"--grep=^{_CONFLICT}", "--format=%B", span
    ):
        paths = {json.loads(path) for path in re.findall(rf'^{_CONFLICT}: (".*")$', message, re.M)}
        named |= paths
        if task_id and _task_trailer(task_id) in message:
            own |= paths
    if not named:
        return inner
    marked = await checkout.git.ask("grep", "-z", "--no-color", "--files-with-matches", "-E", _MARKERS)
    return sorted(own.union(inner, named.intersection(marked.split("\0"))))


async def _merge_submodules(checkout: Checkout, tip: str, subject: str, task_id: str) -> None:
    """Do what git leaves undone: merge inside the submodules that both sides moved, and move the others."""
    git, paths = checkout.git, checkout.state.submodules
    merged, theirs = await staging.gitlinks(git, paths), await staging.gitlinks(git, paths, tip)
    for child in checkout.submodules:
        if child.subpath in merged:
            continue
        entries = await git.paths("--literal-pathspecs", "ls-files", "-z", "--", child.subpath)
        if child.subpath not in entries:  # The other side removed it, or made a plain folder of it.
            await git.runner.run("rm", "-rf", child.path / ".git" if entries else child.path)
        elif child.subpath in theirs:
            await merge(child, theirs[child.subpath], subject, task_id)
            await staging.record_gitlinks(git, {child.subpath: await child.head()})
    await worktree.move_submodules(checkout, merged)
