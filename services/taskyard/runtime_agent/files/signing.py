"""`sign: true`: signing a line's commits with the key of the runtime's user.

The tool can change a checkout's git settings, including the program that signs. So commits are made
unsigned there, and are signed afterwards in the runtime's clone, which only the runtime can write.
"""

import asyncio

from taskyard.runtime_agent.files import bundles, history
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import Git

REMEDY = "Set user.signingKey (and gpg.format, for an SSH key) in the global git settings of its user."
_PATIENCE_SECONDS = 60


async def has_key(context: FilesContext) -> bool:
    """Whether git knows a key of the runtime's user to sign with."""
    names = r"^(user\.signingkey|gpg\.ssh\.defaultkeycommand)$"
    git = Git(context.as_runtime)
    return context.as_runtime.finds("git") and bool(await git.ask("config", "--get-regexp", names))


async def try_key(context: FilesContext, checkout: Checkout) -> None:
    """Sign a commit that nothing uses, so that a key that does not work is found before the agent starts."""
    clone = context.clones.of(checkout.state.url).git
    person = {"NAME": "Taskyard", "EMAIL": "taskyard@localhost"}
    people = {f"GIT_{role}_{part}": person[part] for role in ("AUTHOR", "COMMITTER") for part in person}
    trial = history.Commit("", await clone.text("mktree"), (), people, b"Try the key\n", is_signed=False)
    await _signed(clone, trial)


async def sign(context: FilesContext, checkout: Checkout) -> None:
    """Sign the commits of the checkout's branch that have not left the runtime yet, the agent's included."""
    state, head = checkout.state, await checkout.head()
    gone_out = (checkout.root, state.base, state.published, state.pushed)
    if not (commits := await history.own_commits(checkout.git, head, gone_out)):
        return
    clone = context.clones.of(state.url).git
    await bundles.copy(checkout.git, clone, [state.base, state.start], head, context.root)

    async def remake(commit: history.Commit, has_new_parents: bool) -> str:
        return commit.id if commit.is_signed and not has_new_parents else await _signed(clone, commit)

    # The checkout borrows the clone's objects, so it has the signed commits as soon as they are made.
    await checkout.git.run("update-ref", "HEAD", await history.rewrite(clone, commits, remake), head)


async def _signed(clone: Git, commit: history.Commit) -> str:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await commit.write(clone, "--gpg-sign")
    except TimeoutError:
        raise ProgramFailed("the key did not answer; it may be waiting for its passphrase") from None
