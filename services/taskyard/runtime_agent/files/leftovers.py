"""What a task did that is not in its result, and must therefore be named."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from taskyard.runtime_agent.files import shares, staging
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import FilesError
from taskyard.runtime_agent.files.programs import Git

_LISTED = 20


def describe_unsaved(checkout: Checkout, unsaved: Mapping[str, str]) -> list[str]:
    """A notice of the paths that git could not take, if there are any."""
    named = [f"{shares.printable(path)} ({why})" for path, why in sorted(unsaved.items())]
    return [f"These were not saved, and are only in {checkout.path}: {_listed(named)}."] if named else []


def describe_strays(work: Path, known: Sequence[str]) -> list[str]:
    """A notice of what was written beside the checkouts in `work`, if anything was."""
    if not (
        names := sorted(shares.printable(path.name) for path in work.iterdir() if path.name not in known)
    ):
        return []
    return [f"These are in no repository, so they were not saved, and are only in {work}: {_listed(names)}."]


async def refuse_dangling_submodules(checkout: Checkout) -> None:
    """Refuse a head with work in a submodule that the agent added, since the runtime cannot publish that."""
    if not os.path.lexists(checkout.path / ".gitmodules"):
        return
    declared = await checkout.git.ask("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
    paths = {entry.partition("\n")[2] for entry in declared.split("\0")} - {"", *checkout.state.submodules}
    for path, commit in (await staging.gitlinks(checkout.git, paths)).items():
        if not os.path.lexists(checkout.path / path / ".git"):
            continue
        inner = Git(checkout.git.runner, "-C", checkout.path / path)
        unpushed = await inner.text("rev-list", "--max-count=1", commit, "--not", "--remotes", "--tags")
        if unpushed or await inner.text("--no-optional-locks", "status", "--porcelain"):
            raise FilesError(
                f"The submodule {shares.printable(path)}, which this work adds to {checkout.name}, has "
                f"changes that its remote lacks, and the branch would point to them; push them from "
                f"{checkout.path / path}, or add the submodule to the base branch first."
            )


def _listed(items: Sequence[str]) -> str:
    more = f", and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
