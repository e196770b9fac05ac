"""What changed between two commits, in submodules too: a summary, and a patch for people."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice

from taskyard.core import limits, patches
from taskyard.runtime_agent.files import staging
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.programs import LARGE_FILE_BYTES, Git, Sink
from taskyard.v1.work_pb2 import DiffSummary, FileChange

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_LONG_FILE_LINES = 10_000
_MOST_NAMED_FILES = 1000
# A rename has an empty path, and then its two paths.
_NUMSTAT = re.compile(r"([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0")


async def summarise(checkout: Checkout, old: str, new: str) -> DiffSummary:
    """Count what differs between two commits or trees."""
    files = await listing(checkout, old, new)
    return DiffSummary(
        files_changed=len(files),
        insertions=sum(file.insertions for file in files),
        deletions=sum(file.deletions for file in files),
        files=files[: limits.DIFF_SUMMARY_FILES],
    )


async def listing(checkout: Checkout, old: str, new: str) -> list[FileChange]:
    """Every file that differs between two commits or trees, as git lists it."""
    if old == new:
        return []
    files = [
        FileChange(
            path=path,
            old_path=old_path,
            insertions=int(added.replace("-", "0")),
            deletions=int(removed.replace("-", "0")),
            binary=added == "-",
        )
        for added, removed, old_path, path in _NUMSTAT.findall(
            await checkout.git.text(*_DIFF, "--numstat", "-z", old, new)
        )
    ]
    for child, before, after in await _moved_submodules(checkout, old, new):
        files += patches.in_folder(f"{child.subpath}/", await listing(child, before, after))
    return files


async def write_patch(
    checkout: Checkout, old: str, new: str, files: Sequence[FileChange], folder: str, sink: Sink, room: int
) -> None:
    """Write a unified diff of the listed `files`, with `folder` before their paths.

    Very long and binary files come last, so that a patch that is cut still has the source code. The smallest
    binary files are written with their content, which `git apply` needs, until they would take `room` bytes.
    """
    if old == new:
        return
    sizes = await _binary_sizes(checkout.git, (old, new), files)
    # Git would read a whole new file into memory, only to say that it is binary.
    huge = [f.path for f in files if not f.old_path and max(sizes.get(f.path, [0])) > LARGE_FILE_BYTES]
    long = _paths(file for file in files if file.insertions + file.deletions > _LONG_FILE_LINES)
    whole = _paths(_smallest([file for file in files if file.path in sizes], sizes, room))

    async def write(*options: str) -> None:
        prefixes = (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
        await checkout.git.run(*_DIFF, "--patch", *prefixes, old, new, *options, sink=sink)

    await write("--", *(f":(exclude,literal){path}" for path in (*huge, *long, *whole)))
    for child, before, after in await _moved_submodules(checkout, old, new):
        inner = await listing(child, before, after)
        await write_patch(child, before, after, inner, f"{folder}{child.subpath}/", sink, room)
    for paths in filter(None, (whole, long)):
        await write("--binary", "--", *(f":(literal){path}" for path in paths))
    for path in huge:
        before, after = (patches.quoted(f"{side}/{folder}{path}") for side in "ab")
        sink(f"diff --git {before} {after}\nBinary files {before} and {after} differ\n".encode())


def _can_name(file: FileChange) -> bool:
    """Whether a file's paths can be given back to git, which is not so if bytes of them were replaced."""
    paths = file.path + file.old_path
    return paths.isprintable() and "\N{REPLACEMENT CHARACTER}" not in paths


def _paths(files: Iterable[FileChange]) -> list[str]:
    """The old and new paths of as many files as a command line safely holds."""
    named = islice(filter(_can_name, files), _MOST_NAMED_FILES)
    return [path for file in named for path in (file.old_path, file.path) if path]


def _smallest(files: list[FileChange], sizes: dict[str, list[int]], room: int) -> list[FileChange]:
    """The smallest files whose old and new content together fit in `room` bytes."""
    files = sorted(files, key=lambda file: sum(sizes[file.path]))
    ends = accumulate(sum(sizes[file.path]) for file in files)
    return [file for file, end in zip(files, ends, strict=True) if end <= room]


async def _binary_sizes(
    git: Git, commits: tuple[str, str], files: Iterable[FileChange]
) -> dict[str, list[int]]:
    """By path, the sizes of a binary file on the sides that have it. Those in submodules are on neither."""
    binary = [file for file in files if file.binary and _can_name(file)]
    if not binary:
        return {}
    names = "".join(f"{commits[0]}:{f.old_path or f.path}\n{commits[1]}:{f.path}\n" for f in binary)
    answers = (await git.text("cat-file", "--batch-check=%(objectsize)", stdin=names.encode())).split("\n")
    sizes = (
        [int(each) for each in pair if each.isdecimal()]
        for pair in zip(answers[::2], answers[1::2], strict=True)
    )
    return {file.path: found for file, found in zip(binary, sizes, strict=True) if found}


async def _moved_submodules(checkout: Checkout, old: str, new: str) -> list[tuple[Checkout, str, str]]:
    """The submodules that have work of this line's, each with its commits on the two sides."""
    paths, moved = checkout.state.submodules, []
    olds, news = [await staging.gitlinks(checkout.git, paths, side) for side in (old, new)]
    for child in checkout.known_submodules:
        before, after = olds.get(child.subpath), news.get(child.subpath)
        if before and after and before != after and not await _is_from_elsewhere(child, before, after):
            moved.append((child, before, after))
    return moved


async def _is_from_elsewhere(child: Checkout, before: str, after: str) -> bool:
    """Whether the submodule was only moved to what other people wrote, or to what is not here."""
    others = (f"--exclude=origin/{child.branch}*", "--remotes")
    return not await child.git.ask("rev-list", "--max-count=1", after, "--not", before, *others)
