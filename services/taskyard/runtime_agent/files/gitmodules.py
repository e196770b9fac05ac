"""Which submodules a commit declares, and where each is fetched from.

They are read in the runtime's clone, and only from the repository's own commits. An agent can write any
URL into `.gitmodules`, and the runtime must not take its credentials there.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from taskyard.runtime_agent.files import sparse, staging, user_settings
from taskyard.runtime_agent.files.clones import Clone, local_path
from taskyard.runtime_agent.files.errors import ProgramFailed

_FALSE = ("false", "no", "off", "0")


@dataclass(frozen=True)
class Submodule:
    """One submodule of a commit."""

    name: str
    path: str
    commit: str
    url: str  # This is the submodule's folder in the user's clone, if the user has checked it out.


async def declared(clone: Clone, commit: str, folders: Sequence[str]) -> list[Submodule]:
    """The submodules that `git submodule update --init` would check out in these sparse folders."""
    listing = await clone.git.ask("config", "-z", "--list", f"--blob={commit}:.gitmodules")
    listed = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    names = {path: key[len("submodule.") : -len(".path")] for key, path in listed.items() if _is_path(key)}
    if not names:
        return []
    settings = await user_settings.read(clone.in_own_clone or clone.git)
    found = []
    for path, linked in (await staging.gitlinks(clone.git, names, commit)).items():
        key = f"submodule.{names[path]}"
        update = settings.get(f"{key}.update", listed.get(f"{key}.update"))
        is_off = update == "none" or settings.get(f"{key}.active", "").lower() in _FALSE
        if not is_off and sparse.has(folders, path):
            url = _source(clone, settings, path, settings.get(f"{key}.url"), listed.get(f"{key}.url", ""))
            found.append(Submodule(names[path], path, linked, url))
    return found


def resolve(url: str, parent: str) -> str:
    """A submodule's URL, which may be relative to that of the repository that holds it."""
    if not url.startswith(("./", "../")):
        return url
    parent, separator = parent.rstrip("/"), "/"
    while step := re.match(r"\.\.?/", url):
        url = url[step.end() :]
        if step[0] == "../":  # In `host:folder`, the colon also separates.
            cut = max(parent.rfind("/"), -1 if "/" in parent else parent.rfind(":"))
            parent, separator = parent[: max(cut, 0)], parent[cut]
    return f"{parent}{separator}{url}"


def _is_path(key: str) -> bool:
    return key.startswith("submodule.") and key.endswith(".path")


def _source(clone: Clone, settings: Mapping[str, str], path: str, chosen: str | None, listed: str) -> str:
    if (own := clone.own_clone) and os.path.exists(own / path / ".git"):  # noqa: PTH110
        return str(own / path)
    if chosen:
        return chosen
    parent = settings.get("remote.origin.url", clone.url) if clone.own_clone else clone.url
    if clone.own_clone and ":" not in parent:
        parent = os.path.normpath(clone.own_clone / parent)
    url = resolve(listed, parent)
    is_on_network = re.match(r"[^/]+:", url) and not url.lower().startswith("file:")
    if not is_on_network and not local_path(parent):
        raise ProgramFailed(f"its submodule {path} names a folder of this machine, or no URL at all")
    return url
