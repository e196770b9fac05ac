"""Merging, and what is left of its conflicts.

A merge is always committed, markers and all, and its message names the files in conflict. So any
number of inputs can be merged before the agent starts, and the conflicts travel with the commits.
"""

import json
import re

from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import ProgramFailed

_CONFLICT = "Taskyard-Conflict"
_MARKERS = "^(<{7,} HEAD|>{7,} [0-9a-f]{40})"


def _task_trailer(task_id: str) -> str:
    return f"Taskyard-Task: {task_id}"


async def commit(checkout: Checkout, subject: str, task_id: str) -> None:
    """Commit the files as they are, which also concludes a merge."""
    conflicts: list[str] = []
    if checkout.is_merging:
        unmerged = await checkout.git.text("diff-files", "-z", "--name-only", "--diff-filter=U")
        conflicts = unmerged.split("\0")[:-1]
    trailers = [
        _task_trailer(task_id),
        *(f"{_CONFLICT}: {json.dumps(path)}" for path in sorted({*conflicts})),
    ]
    await checkout.commit("\n".join([subject, "", *trailers]))


async def merge(checkout: Checkout, tip: str, subject: str, task_id: str) -> None:
    """Merge into files that are all committed."""
    options = ("--quiet", "--ff", "--no-commit", "--no-rerere-autoupdate", "--allow-unrelated-histories")
    try:
        await checkout.git.run("-c", "gc.auto=0", "merge", *options, tip)
    except ProgramFailed:
        if not checkout.is_merging:
            raise
    await commit(checkout, subject, task_id)


async def abandon_rebase(checkout: Checkout) -> str:
    """Undo an unfinished rebase, which holds only some of the branch, and return the ref that keeps it."""
    if not any((checkout.git_dir / folder).exists() for folder in ("rebase-apply", "rebase-merge")):
        return ""
    ref = await checkout.rescue((await checkout.snapshot()).tip)
    command = "am" if (checkout.git_dir / "rebase-apply" / "applying").exists() else "rebase"
    try:
        await checkout.git.run(command, "--abort")
    except ProgramFailed:  # it was killed before it had noted where it began
        await checkout.git.run(command, "--quit")
    return ref


async def gather(checkout: Checkout, subject: str, task_id: str) -> None:
    """Commit the files, and bring them to the line's branch from wherever the agent went."""
    await commit(checkout, subject, task_id)
    if await checkout.git.ask("symbolic-ref", "--quiet", "HEAD") == checkout.ref:
        return
    head, branch = await checkout.head(), await checkout.git.resolve(checkout.ref)
    if not branch or await checkout.git.contains(head, branch):
        await checkout.reset(head)
    else:
        await checkout.reset(branch)
        await merge(checkout, head, "Merge work that was done off the branch", task_id)


async def conflicts(checkout: Checkout, task_id: str = "") -> list[str]:
    """The conflicted files that still have markers; with a task, also all that its merges named."""
    if (head := await checkout.head()) == checkout.base:
        return []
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
        return []
    marked = await checkout.git.ask("grep", "-z", "--no-color", "--files-with-matches", "-E", _MARKERS)
    return sorted(own | named.intersection(marked.split("\0")))
