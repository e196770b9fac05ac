"""Partial clones, which have every commit but only the files that some task needed."""

from collections.abc import Sequence

from taskyard.runtime_agent.files import sparse, user_settings
from taskyard.runtime_agent.files.clones import TREELESS, UPLOAD_PACK, Clone
from taskyard.runtime_agent.files.programs import without_password


async def filter_for(clone: Clone, folders: Sequence[str]) -> str:
    """What the clone should leave out when it fetches: nothing, unless this names a filter.

    The user's own partial clone cannot serve what it lacks, and a sparse checkout does not need it.
    """
    if not clone.own_clone:
        return "blob:none" if folders else ""
    if not (promisor := await _promisor_of_own_clone(clone)):
        return ""
    return TREELESS if "tree:" in promisor[1] else "blob:none"


async def checkout_settings(clone: Clone) -> dict[str, str]:
    """The settings with which the agent's git fetches what the clone lacks, such as old versions of files."""
    if not clone.is_partial:
        return {}
    settings = {}
    if promisor := await _promisor_of_own_clone(clone):
        settings["remote.promisor.url"] = without_password(promisor[0])
        settings["remote.promisor.promisor"] = settings["remote.promisor.skipfetchall"] = "true"
    settings["remote.origin.promisor"] = "true"
    settings["remote.origin.partialclonefilter"] = await filter_for(clone, []) or "blob:none"
    return settings | ({"remote.origin.uploadpack": UPLOAD_PACK} if clone.local_path else {})


async def fill(clone: Clone, commit: str, folders: Sequence[str], since: str) -> None:
    """Fetch what a checkout of these folders needs of `commit`, and all that was added after `since`."""
    if not clone.is_partial:
        return
    # The user's clone fetches from its own remote what it lacks, as it would for the user.
    source = clone.in_own_clone or clone.git
    needed = {await source.text("rev-parse", f"{commit}^{{tree}}")}
    for entry in await source.paths("ls-tree", "-z", "-r", "-t", "--full-tree", commit):
        details, _, path = entry.partition("\t")
        _, kind, name = details.split()
        if kind == "tree" or (kind == "blob" and (sparse.has(folders, path) or "/.git" in path)):
            needed.add(name)
    listing = ("rev-list", "--objects", "--no-object-names")
    span = (commit, f"^{since}") if since else ("--no-walk", commit)
    if since:
        needed.update((await source.text(*listing, "--missing=print", *span)).replace("?", "").split())
    for each in {span, ("--no-walk", commit)}:
        needed.difference_update((await clone.git.text(*listing, "--missing=allow-any", *each)).split())
    if needed:
        await (clone.copy_objects(needed) if clone.own_clone else clone.get_objects(sorted(needed)))


async def _promisor_of_own_clone(clone: Clone) -> tuple[str, str] | None:
    """The URL from which the user's clone fetches what it lacks, and its filter, if it is a partial clone."""
    if not (own := clone.in_own_clone) or not await own.ask(
        "config", "--get-regexp", "promisor|partialclone"
    ):
        return None
    settings = await user_settings.read(own)
    remotes = [key.removesuffix(".promisor") for key in settings if key.endswith(".promisor")]
    remote = remotes[0] if remotes else f"remote.{settings.get('extensions.partialclone')}"
    return settings.get(f"{remote}.url", ""), settings.get(f"{remote}.partialclonefilter", "")
