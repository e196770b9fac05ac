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
    # The merged tree is printed even if it has conflicts. Git before 2.38 prints none.
    printed = bytearray()
    with suppress(ProgramFailed):
        await git.run("merge-tree", "--write-tree", "--name-only", start, base, sink=printed.extend)
    tree = printed.partition(b"\n")[0].decode(errors="replace")
    return tree if len(tree) == len(base) else base
