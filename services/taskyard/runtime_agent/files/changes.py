"""What changed between two commits: a summary, and a patch for people."""

import re

from taskyard.core import limits
from taskyard.runtime_agent.files.programs import LARGE_FILE_BYTES, Git, Sink
from taskyard.v1.work_pb2 import DiffSummary

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv")
# A rename has an empty path, and then its two paths.
_NUMSTAT = re.compile(r"([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0")


async def summarise(git: Git, old: str, new: str) -> DiffSummary:
    summary = DiffSummary()
    if old == new:
        return summary
    for added, removed, old_path, path in _NUMSTAT.findall(
        await git.text(*_DIFF, "--numstat", "-z", old, new)
    ):
        binary = added == "-"
        insertions, deletions = (0, 0) if binary else (int(added), int(removed))
        summary.files_changed += 1
        summary.insertions += insertions
        summary.deletions += deletions
        if len(summary.files) < limits.DIFF_SUMMARY_FILES:
            summary.files.add(
                path=path, old_path=old_path, insertions=insertions, deletions=deletions, binary=binary
            )
    return summary


async def write_patch(git: Git, old: str, new: str, summary: DiffSummary, folder: str, sink: Sink) -> None:
    if old == new:
        return
    # Git would read a whole new file into memory, only to say that it is binary.
    large = await _large_files(git, (old, new), summary)
    prefixes = (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
    excluded = (f":(exclude,literal){path}" for path in large)
    await git.run(*_DIFF, "--patch", *prefixes, old, new, "--", *excluded, sink=sink)
    for path in large:
        before, after = f"a/{folder}{path}", f"b/{folder}{path}"
        sink(f"diff --git {before} {after}\nBinary files {before} and {after} differ\n".encode())


async def _large_files(git: Git, commits: tuple[str, str], summary: DiffSummary) -> list[str]:
    paths = [
        file.path for file in summary.files if file.binary and not file.old_path and file.path.isprintable()
    ]
    if not paths:
        return []
    names = "".join(f"{commit}:{path}\n" for commit in commits for path in paths)
    sizes = (await git.text("cat-file", "--batch-check=%(objectsize)", stdin=names.encode())).split("\n")
    answers = zip(paths * len(commits), sizes, strict=True)
    return sorted({path for path, size in answers if size.isdecimal() and int(size) > LARGE_FILE_BYTES})
