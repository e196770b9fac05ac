"""`sparse`: checking out only some folders of a repository, in git's cone mode."""

import os
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from taskyard.runtime_agent.files.programs import Git


def tidy(folders: Iterable[str]) -> list[str]:
    """The folders as git spells them. Empty, which means everything, if the root is one of them."""
    spelled = sorted({str(PurePosixPath(folder)) for folder in folders})
    return [] if "." in spelled else spelled


def has(folders: Sequence[str], path: str) -> bool:
    """Whether a file is checked out: it is below one of the folders, or beside one or its ancestors."""
    beside = path[: path.rfind("/") + 1]
    return not folders or any(path.startswith(f"{each}/") or each.startswith(beside) for each in folders)


async def apply(git: Git, folders: Sequence[str]) -> None:
    """Make the checkout hold these folders, or everything if there are none."""
    if folders:
        options = ("--cone", "--no-sparse-index", "--skip-checks")
        await git.run("sparse-checkout", "set", *options, "--", *folders)
    else:
        await git.run("sparse-checkout", "disable")


async def absent(git: Git, commit: str, folders: Sequence[str]) -> list[str]:
    """Those of the folders that the commit does not have."""
    listing = ("--literal-pathspecs", "ls-tree", "-z", "-d", "-t", "--name-only", commit, "--", *folders)
    found = await git.paths(*listing) if folders else []
    return [folder for folder in folders if folder not in found]


async def reveal(git: Git, paths: Iterable[str], *, write: bool) -> None:
    """Stop git from passing over those of these files that the index has, and perhaps write them out."""
    listed = os.fsencode("".join(f"{path}\0" for path in paths))
    if listed:
        await git.run("update-index", "-z", "--no-skip-worktree", "--stdin", stdin=listed)
        if write:
            await git.run("checkout-index", "-z", "--force", "--stdin", stdin=listed)
