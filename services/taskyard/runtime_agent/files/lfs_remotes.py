"""Moving LFS content between a repository and the runtime's clone of it."""

import secrets
from collections.abc import Sequence

from taskyard.runtime_agent.files import filters, lfs
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.clones import REMOTE, Clone
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.lfs import Contents, Pointer

_DIGESTS_PER_COMMAND = 1000


def in_clone(clone: Clone) -> Contents:
    """The content that the runtime's clone holds."""
    return Contents(clone.path, clone.path / "lfs", clone.git.runner)


def readable_by(checkout: Checkout, clone: Clone) -> list[Contents]:
    """The places in which a checkout finds content."""
    return [Contents.of(checkout), in_clone(clone)]


async def in_repository(clone: Clone) -> Contents | None:
    """The content of the repository itself, if that is a folder of this machine."""
    if not clone.local_path or not (git_data := await clone.own_git_data()):
        return None
    owner = clone.as_owner()
    folder = (git_data / (await owner.ask("config", "lfs.storage") or "lfs")).resolve()
    return Contents(folder, folder, owner.runner)


async def fetch(clone: Clone, pointers: Sequence[Pointer], base: str) -> None:
    """Bring this content to the clone. `base` is a commit whose `.lfsconfig` may name the server."""
    cache, local = in_clone(clone), await in_repository(clone)
    sources = [local] if local else []
    if not (missing := await lfs.copy(pointers, sources, cache)):
        return
    index = f"lfs-index-{secrets.token_hex(4)}"
    try:
        if (own := clone.in_own_clone) and (git_data := await clone.own_git_data()):
            # The user's clone fetches it, as it would if the user checked that commit out.
            remotes = (await own.text("remote")).split()
            await lfs.download(
                own, ["origin"] if "origin" in remotes else remotes[:1], missing, git_data / index
            )
            await lfs.copy(missing, sources, cache)
        else:
            await _use_settings_of(clone, base)
            await lfs.download(clone.git, [REMOTE], missing, clone.path / index)
    except ProgramFailed as error:
        raise lfs.missing_content(await lfs.copy(missing, sources, cache) or missing, str(error)) from error


async def is_used(checkout: Checkout, head: str) -> bool:
    """Whether a push of this head may need LFS content, also for the user's own commits below the line's."""
    return checkout.git.runner.finds("git-lfs") and (
        "lfs" in await filters.asked_for(checkout.git, head)
        or bool(await lfs.added(checkout, head, checkout.state.base))
    )


async def hand_over(checkout: Checkout, clone: Clone, head: str, target: Contents) -> list[Pointer]:
    """Give `target` the content of the line's commits, and return the pointers whose content it has."""
    pointers = await lfs.added(checkout, head, checkout.state.base)
    if missing := await lfs.copy(pointers, readable_by(checkout, clone), target):
        # Commits that the agent took from another of the repository's branches have their content there.
        unpublished = await lfs.added(checkout, head, checkout.state.base, "--remotes")
        if lost := [pointer for pointer in missing if pointer in unpublished]:
            raise lfs.missing_content(lost, "it is no longer in the checkout")
    return [pointer for pointer in pointers if pointer not in missing]


async def push(checkout: Checkout, clone: Clone, head: str) -> None:
    """Upload the content of the line's commits from the runtime's clone."""
    if pointers := await hand_over(checkout, clone, head, in_clone(clone)):
        await _use_settings_of(clone, checkout.state.base)
        digests = sorted({pointer.digest for pointer in pointers})
        for start in range(0, len(digests), _DIGESTS_PER_COMMAND):
            batch = digests[start : start + _DIGESTS_PER_COMMAND]
            await clone.git.run("lfs", "push", "--object-id", REMOTE, *batch)


async def _use_settings_of(clone: Clone, commit: str) -> None:
    """In a bare repository, Git LFS reads the `.lfsconfig` of HEAD."""
    if commit:
        await clone.git.ask("update-ref", "--no-deref", "HEAD", commit)
