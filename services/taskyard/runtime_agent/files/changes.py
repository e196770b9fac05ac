"""What changed between two commits: a summary, and a patch for people."""

import re

from taskyard.core import limits
from taskyard.runtime_agent.files.programs import Git, Sink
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


async def write_patch(git: Git, old: str, new: str, folder: str, sink: Sink) -> None:
    if old != new:
        prefixes = (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
        await git.run(*_DIFF, "--patch", *prefixes, old, new, sink=sink)
