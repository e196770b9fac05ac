"""Writing the user's work in one clone as the parts of a checkpoint."""

import os
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from taskyard.checkpoints import parts
from taskyard.cli.git import git, must, pipe
from taskyard.cli.stored_work import lfs_content, lfs_objects
from taskyard.core import branches, limits, patches
from taskyard.core.errors import FailedPrecondition
from taskyard.v1.work_pb2 import RepositoryWork, Work

_ADVICE = "check the clone with `git fsck`"


def pack_share(clone: Path, folder: Path, work: Work, share: RepositoryWork, start: str, tip: str) -> None:
    """Make one repository's share of the work describe `tip`, and replace its parts in the folder.

    `start` is the commit that the user was given. The folder holds the parts that were taken.
    """
    _refuse_submodule_work(clone, start, tip)
    head = must(clone, _ADVICE, "rev-parse", "HEAD")
    share.start_commit, share.head_commit, share.snapshot_commit = start, head, "" if tip == head else tip
    work.commit = parts.covering([each.head_commit for each in work.repositories])
    share.bundle_part = f"{share.name}.bundle"
    _write_bundle(clone, share, folder / share.bundle_part)
    _add_lfs_content(clone, share, folder)

    base = share.base_commit or pipe(clone, "hash-object", "-w", "-t", "tree", "--stdin").decode().strip()
    share.ClearField("left_out_issues")  # These changes are measured from the base, until the next task ends.
    prefix = patches.folder_of(work, share)
    for other in work.repositories:
        other.ClearField("task_changes")
    for is_total, old, summary in ((False, start, share.task_changes), (True, base, share.total_changes)):
        numstat = pipe(clone, *parts.DIFF, "--numstat", "-z", old, tip).decode(errors="replace")
        summary.CopyFrom(parts.summary(parts.changed_files(numstat)))
        prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        patch = pipe(clone, *parts.DIFF, "--patch", "--binary", *prefixes, old, tip)
        path = folder / patches.PATCH_PARTS[is_total]
        if is_total and prefix and path.exists():
            patch += _of_other_repositories(path.read_bytes(), prefix)
        if len(patch) > limits.DIFF_BYTES:
            patch = patch[: limits.DIFF_BYTES - patches.CUT_NOTE_BYTES] + f"\n{patches.CUT_NOTE}.]\n".encode()
        path.write_bytes(patch)
        (folder / patches.LISTING_PARTS[is_total]).unlink(missing_ok=True)


def _write_bundle(clone: Path, share: RepositoryWork, path: Path) -> None:
    """The start is included, since a runtime needs it even if the user has rewritten it."""
    tip = branches.tip(share)
    revisions = [tip, share.start_commit, *([f"^{share.base_commit}"] if share.base_commit else [])]
    with path.open("wb", buffering=0) as file:
        file.write(parts.bundle_header(share.base_commit, tip))
        pipe(clone, *parts.PACKING, "--revs", "--thin", stdin=_lines(revisions), output=file)


def _add_lfs_content(clone: Path, share: RepositoryWork, folder: Path) -> None:
    """Add what Git LFS holds for the user's own commits. Other content is in the archive or on the server."""
    span = (branches.tip(share), "--not", share.start_commit, "--remotes")
    objects = pipe(clone, "rev-list", "--objects", "--no-object-names", *span, "--")
    small = parts.may_be_lfs_pointers(pipe(clone, "cat-file", "--batch-check", stdin=objects).decode())
    pointers = parts.lfs_pointers(pipe(clone, "cat-file", "--batch", stdin=_lines(small)))
    stored = lfs_objects(clone)
    if not (contents := [path for _, digest in pointers if (path := lfs_content(stored, digest)).exists()]):
        return
    share.lfs_part = f"{share.name}.lfs"
    with zipfile.ZipFile(folder / share.lfs_part, "a", strict_timestamps=False) as archive:
        for path in contents:
            if path.name not in archive.namelist():
                archive.write(path, path.name)


def _refuse_submodule_work(clone: Path, start: str, tip: str) -> None:
    """Refuse changes inside a submodule that a runtime could not fetch, which would be lost on the way."""
    status = os.fsdecode(pipe(clone, "status", "--porcelain=v2", "-z", "--ignore-submodules=untracked"))
    unsent = re.findall(r"(?:^|\0)1 .. S.M. (?:\S+ ){5}([^\0]+)", status)
    changes = os.fsdecode(pipe(clone, *parts.DIFF, "--no-renames", "-z", start, tip))
    for commit, path in re.findall(r":\d+ 160000 \w+ (\w+) \w\0([^\0]+)", changes):
        if not git(clone / path, "for-each-ref", "--contains", commit, "refs/remotes", "refs/tags").stdout:
            unsent.append(path)
    if unsent:
        raise FailedPrecondition(
            f"Your work in the submodule {unsent[0]} cannot be handed back; commit and push it there first."
        )


def _of_other_repositories(patch: bytes, prefix: str) -> bytes:
    own = re.compile(rb'diff --git "?a/' + re.escape(prefix.encode()))
    return b"".join(each for each in re.split(rb"(?m)^(?=diff --git )", patch) if not own.match(each))


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
