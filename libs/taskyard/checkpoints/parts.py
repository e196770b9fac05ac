"""How the parts of a checkpoint that hold git's data are named, and made from what git prints."""

import hashlib
import re
from collections.abc import Sequence

from taskyard.core import limits
from taskyard.v1.work_pb2 import DiffSummary, FileChange

BUNDLE_REF = "refs/taskyard/work"
# The git commands that write a bundle's pack, and that compare two commits.
PACKING = ("pack-objects", "--quiet", "--stdout", "--delta-base-offset")
DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")

_SHA256_DIGITS = 64
# A rename has an empty path, and then its two paths.
_NUMSTAT = re.compile(r"([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0")
_POINTER_BYTES = range(100, 1024)
_POINTER = re.compile(
    rb"^(\w+) blob \d+\nversion https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n", re.M
)


def bundle_header(base: str, tip: str) -> bytes:
    """What stands before the pack in a bundle of all that leads from `base` to `tip`."""
    version = "# v3 git bundle\n@object-format=sha256" if len(tip) == _SHA256_DIGITS else "# v2 git bundle"
    prerequisite = f"-{base} base\n" if base else ""
    return f"{version}\n{prerequisite}{tip} {BUNDLE_REF}\n\n".encode()


def covering(heads: Sequence[str]) -> str:
    """The `Work.commit` for these heads: the head itself, or a digest of several."""
    return heads[0] if len(heads) == 1 else hashlib.sha256(" ".join(sorted(heads)).encode()).hexdigest()[:40]


def changed_files(numstat: str) -> list[FileChange]:
    """Read what `DIFF` prints with `--numstat -z`."""
    return [
        FileChange(
            path=path,
            old_path=old_path,
            insertions=int(added.replace("-", "0")),
            deletions=int(removed.replace("-", "0")),
            binary=added == "-",
        )
        for added, removed, old_path, path in _NUMSTAT.findall(numstat)
    ]


def summary(files: Sequence[FileChange]) -> DiffSummary:
    """Count the changes to these files, and list the first of them."""
    return DiffSummary(
        files_changed=len(files),
        insertions=sum(file.insertions for file in files),
        deletions=sum(file.deletions for file in files),
        files=files[: limits.DIFF_SUMMARY_FILES],
    )


def may_be_lfs_pointers(sizes: str) -> list[str]:
    """Of the objects that `git cat-file --batch-check` has described, those that have a pointer's size."""
    return [name for name, size in re.findall(r"(\w+) blob (\d+)", sizes) if int(size) in _POINTER_BYTES]


def lfs_pointers(contents: bytes) -> list[tuple[str, str]]:
    """The name and the content's digest of each Git LFS pointer that `git cat-file --batch` has printed."""
    return [(blob.decode(), digest.decode()) for blob, digest in _POINTER.findall(contents)]
