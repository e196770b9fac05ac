"""A line's base: the newest of the repository's own commits that the work builds on."""

from contextlib import suppress

from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed


async def follow(checkout: Checkout, context: FilesContext, *, may_fetch: bool) -> None:
    """Move the base if the agent has merged the base branch or rebased onto it, so that diffs omit that."""
    git, state = checkout.git, checkout.state
    if not state.base_branch:
        return
    clone, head = context.clones.of(state.url), await checkout.head()
    shared = await git.ask("merge-base", head, f"refs/remotes/origin/{state.base_branch}")
    if shared in ("", state.base):
        return
    if state.base and await git.contains(state.base, shared) and await git.contains(head, state.base):
        return  # The branch has lost commits that the work builds on, and those are not the agent's work.
    # The agent can move its own `origin/BRANCH` anywhere, so the clone has the last word.
    with suppress(ProgramFailed):
        if may_fetch and not await clone.git.resolve(shared):
            await clone.fetch()
        if await clone.git.contains(await clone.branch(state.base_branch), shared):
            state.base = shared


async def task_origin(checkout: Checkout) -> str:
    """What to compare the files with to see the task's own changes: its start, with any news merged in."""
    git, start, base = checkout.git, checkout.state.start, checkout.base
    if base == checkout.root or await git.contains(start, base):
        return start
    if await git.contains(base, start):
        return base
    return await _merged_tree(checkout, start, base) or base


async def line_origin(checkout: Checkout, tip: str) -> tuple[str, list[int]]:
    """What to compare `tip` with to see all of the line's own changes, and the blockers that this leaves out.

    That is the base, with the work of the issue's blockers merged in.
    """
    git, origin, left_out = checkout.git, checkout.base, []
    for number, work in checkout.state.foundations.items():
        if not await git.contains(tip, work) or await git.contains(checkout.base, work):
            continue
        if origin == checkout.root or await git.contains(work, origin):
            origin = work
        elif tree := await _merged_tree(checkout, origin, work):
            origin = await git.text("commit-tree", tree, "-p", origin, "-p", work, "-m", "Merge foundations")
        else:
            continue
        left_out.append(number)
    return origin, left_out


async def _merged_tree(checkout: Checkout, one: str, other: str) -> str:
    """The tree that merging two commits gives, even with conflicts. Git before 2.38 gives none."""
    printed = bytearray()
    with suppress(ProgramFailed):
        await checkout.git.run("merge-tree", "--write-tree", "--name-only", one, other, sink=printed.extend)
    tree = printed.partition(b"\n")[0].decode(errors="replace")
    return tree if len(tree) == len(one) else ""
