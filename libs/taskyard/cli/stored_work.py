"""Fetching one repository's work from the store into a clone: commits, LFS content and submodules."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from taskyard.checkpoints import archives
from taskyard.checkpoints.parts import BUNDLE_REF
from taskyard.cli.git import git, must
from taskyard.client import Client
from taskyard.core.errors import DataLoss, FailedPrecondition, NotFound
from taskyard.v1.work_pb2 import RepositoryWork, Work


def has_commit(clone: Path, commit: str) -> bool:
    """Whether the clone has a commit of this name."""
    return git(clone, "cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}").returncode == 0


def fetch_work(client: Client, work: Work, repository: RepositoryWork, clone: Path) -> str:
    """Give the clone all that it needs to check the work out, and return the commit. No file changes."""
    commit = repository.snapshot_commit or repository.head_commit
    was_here = has_commit(clone, commit)
    if not was_here:
        _fetch_commits(client, work, repository, clone)
    if repository.lfs_part:
        # If the commit came from a remote, its content can come from there too.
        with suppress(*([NotFound] if was_here else [])):
            _fetch_lfs_content(client, work, repository, clone)
    for submodule in repository.submodules:
        _fetch_submodule(client, work, submodule, clone)
    return commit


def update_submodules(repository: RepositoryWork, clone: Path) -> None:
    """Put the submodules that the work changes at the commits that the checked-out branch points to."""
    for submodule in repository.submodules:
        update = ("submodule", "update", "--checkout", "--no-fetch", "--", f":(literal){submodule.name}")
        must(clone, f"commit or stash your changes in {submodule.name}, and run this again", *update)
        update_submodules(submodule, clone / submodule.name)


def require_base(repository: RepositoryWork, clone: Path) -> None:
    """Refuse a clone that lacks the commit which the work builds on."""
    if repository.base_commit and not has_commit(clone, repository.base_commit):
        where = f"run this in a clone of {repository.url}, after" if repository.url else "in there, run"
        raise FailedPrecondition(
            f"{clone} lacks commit {repository.base_commit[:8]}, which the work builds on; "
            f"{where} `git fetch`."
        )


def lfs_objects(clone: Path) -> Path:
    """The folder in which Git LFS keeps a clone's content."""
    git_data = clone / git(clone, "rev-parse", "--git-common-dir").stdout.removesuffix("\n")
    return git_data / (git(clone, "config", "lfs.storage").stdout.strip() or "lfs") / "objects"


def lfs_content(objects: Path, digest: str) -> Path:
    """Where in that folder the content with this digest belongs."""
    return objects / digest[:2] / digest[2:4] / digest


def unpack_lfs_content(part: IO[bytes], objects: Path) -> None:
    """Add the content in a checkpoint's LFS part to that folder. Raises DataLoss if some is damaged."""
    for digest, content in archives.files_in(part):
        path = lfs_content(objects, digest)
        if re.fullmatch("[0-9a-f]{64}", digest) and not path.exists():
            _extract(content, digest, path)


def _fetch_commits(client: Client, work: Work, repository: RepositoryWork, clone: Path) -> None:
    require_base(repository, clone)
    if not (work.checkpoint_id and repository.bundle_part):
        raise FailedPrecondition(
            "The work is not in the store; fetch its branch from the runtime that made it."
        )
    with tempfile.NamedTemporaryFile(suffix=".bundle") as bundle:
        client.download(work.checkpoint_id, repository.bundle_part, bundle)
        bundle.flush()
        options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        must(clone, "try a full clone", "fetch", *options, bundle.name, BUNDLE_REF)


def _fetch_lfs_content(client: Client, work: Work, repository: RepositoryWork, clone: Path) -> None:
    with tempfile.TemporaryFile() as file:
        client.download(work.checkpoint_id, repository.lfs_part, file)
        unpack_lfs_content(file, lfs_objects(clone))


def _extract(content: Iterator[bytes], digest: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    try:
        with draft.open("w+b") as file:
            file.writelines(content)
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise DataLoss(f"The work's LFS content {digest[:12]} is damaged.")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _fetch_submodule(client: Client, work: Work, submodule: RepositoryWork, clone: Path) -> None:
    folder = clone / submodule.name
    if clone.resolve() not in folder.resolve().parents:
        raise DataLoss(f"The work names a submodule outside the clone: {submodule.name!r}.")
    if not (folder / ".git").exists():
        advice = f"switch to a branch that has the submodule {submodule.name}, and check that out"
        must(clone, advice, "submodule", "update", "--init", "--", f":(literal){submodule.name}")
    commit = fetch_work(client, work, submodule, folder)
    # A branch keeps the commit from being pruned, and lets the user push it.
    for branch in (submodule.branch, f"{submodule.branch}-{commit[:8]}"):
        if (
            git(
                folder, "fetch", "--no-write-fetch-head", "--", ".", f"{commit}:refs/heads/{branch}"
            ).returncode
            == 0
        ):
            return
