"""The paths that a repository lists in `copy_files`, `cache` and `sparse`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import FilesError


def within(root: Path, path: str, setting: str) -> str:
    """Where a listed path leads once links are followed, from `root`. Refuses one that leads outside."""
    top, target = Path(os.path.realpath(root)), Path(os.path.realpath(root / path))
    if top not in target.parents:
        raise FilesError(f"{setting}: {path} leads outside {root}, so it is refused.")
    relative = target.relative_to(top)
    if ".git" in (part.lower() for part in relative.parts):
        raise FilesError(f"{setting}: {path} leads into git's own data, so it is refused.")
    return str(relative)


async def refuse_tracked(checkout: Checkout, paths: Iterable[str], setting: str) -> None:
    """Refuse paths that the repository has files at, since those must stay what was committed."""
    listing = ("--literal-pathspecs", "ls-tree", "-z", "--name-only", checkout.base, "--", *paths)
    if tracked := await checkout.git.paths(*listing):
        raise FilesError(f"{setting}: git tracks {tracked[0]} in {checkout.name}; list only what it ignores.")


async def ignore(checkout: Checkout, paths: Iterable[str]) -> None:
    """Have git ignore these paths in the checkout, whatever the repository's own rules say."""
    patterns = "".join("\n/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in paths)
    append = 'mkdir -p "$1" && cat >> "$1/exclude"'
    await checkout.git.runner.run(
        "sh", "-c", append, "sh", checkout.git_dir / "info", stdin=os.fsencode(f"{patterns}\n")
    )
