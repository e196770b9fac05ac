"""What changed between two commits, in submodules too: a summary, and a patch for people."""

import re

from taskyard.core import limits
from taskyard.runtime_agent.files import staging
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.programs import LARGE_FILE_BYTES, Git, Sink
from taskyard.v1.work_pb2 import DiffSummary, FileChange

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
# A rename has an empty path, and then its two paths.
_NUMSTAT = re.compile(r"([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0")


async def summarise(checkout: Checkout, old: str, new: str) -> DiffSummary:
    """Count what differs between two commits or trees."""
    files = await _files(checkout, old, new, "")
    return DiffSummary(
        files_changed=len(files),
        insertions=sum(file.insertions for file in files),
        deletions=sum(file.deletions for file in files),
        files=files[: limits.DIFF_SUMMARY_FILES],
    )


async def write_patch(
    checkout: Checkout, old: str, new: str, binary: list[str], folder: str, sink: Sink
) -> None:
    """Write a unified diff whose paths begin with `folder`. `binary` lists the files known to be so."""
    if old == new:
        return
    # Git would read a whole new file into memory, only to say that it is binary.
    large = await _large_files(checkout.git, (old, new), binary)
    prefixes = (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
    excluded = (f":(exclude,literal){path}" for path in large)
    await checkout.git.run(*_DIFF, "--patch", *prefixes, old, new, "--", *excluded, sink=sink)
    for path in large:
        before, after = f"a/{folder}{path}", f"b/{folder}{path}"
        sink(f"diff --git {before} {after}\nBinary files {before} and {after} differ\n".encode())
    for child, before, after in await _moved_submodules(checkout, old, new):
        inside = f"{child.subpath}/"
        paths = [path.removeprefix(inside) for path in binary if path.startswith(inside)]
        await write_patch(child, before, after, paths, folder + inside, sink)


async def _files(checkout: Checkout, old: str, new: str, folder: str) -> list[FileChange]:
    if old == new:
        return []
    listing = await checkout.git.text(*_DIFF, "--numstat", "-z", old, new)
    files = [
        FileChange(
            path=folder + path,
            old_path=old_path and folder + old_path,
            insertions=int(added.replace("-", "0")),
            deletions=int(removed.replace("-", "0")),
            binary=added == "-",
        )
        for added, removed, old_path, path in _NUMSTAT.findall(listing)
    ]
    for child, before, after in await _moved_submodules(checkout, old, new):
        files += await _files(child, before, after, f"{folder}{child.subpath}/")
    return files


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


async def _large_files(git: Git, commits: tuple[str, str], binary: list[str]) -> list[str]:
    paths = [path for path in binary if path.isprintable()]
    if not paths:
        return []
    names = "".join(f"{commit}:{path}\n" for commit in commits for path in paths)
    sizes = (await git.text("cat-file", "--batch-check=%(objectsize)", stdin=names.encode())).split("\n")
    answers = zip(paths * len(commits), sizes, strict=True)
    return sorted({path for path, size in answers if size.isdecimal() and int(size) > LARGE_FILE_BYTES})
