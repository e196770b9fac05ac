"""What differs between two versions of an issue's work, such as the one that was reviewed and the latest."""

from dataclasses import replace

from taskyard.core import interdiff
from taskyard.core.patches import Hunk
from taskyard.gateway.console.diffs import Diff, File, in_order
from taskyard.v1.work_pb2 import FileChange

_COMPARED_LINES = 10_000  # Comparing two versions of a longer change could take minutes.


def between(earlier: Diff, later: Diff) -> Diff:
    """The changes from one version to the other. Both diffs must be of all that follows the base."""
    before, after = ({file.change.path: file for file in diff.files} for diff in (earlier, later))
    files = [file for path, file in after.items() if path not in before]
    for path, old in before.items():
        if path not in after:
            files.append(_undone(old))
        elif not _is_same(old, after[path]):
            files.append(_edited(old, after[path]))
    return Diff(in_order(files), later.is_cut)


def _is_same(old: File, new: File) -> bool:
    """Equal sections prove it, unless the patch was cut before the file, or only names a huge one."""
    is_described = any(_base(new) or not section.is_binary for section in new.sections)
    return is_described and old.sections == new.sections


def _undone(old: File) -> File:
    hunks = interdiff.between(old.hunks(), []) if old.size <= _COMPARED_LINES else []
    return _with_hunks(FileChange(path=old.change.path, binary=old.change.binary), hunks, "change undone")


def _edited(old: File, new: File) -> File:
    """The lines that differ between a file's versions; or, where that cannot be told, all its changes."""
    if (
        len(old.sections) == len(new.sections) == 1
        and (_base(old) == _base(new) or not (old.size and new.size))
        and _kind(old) == _kind(new)
        and not (old.change.binary or new.change.binary)
        and old.size + new.size <= _COMPARED_LINES
    ):
        return _with_hunks(FileChange(path=new.change.path), interdiff.between(old.hunks(), new.hunks()))
    return replace(new, remark="all its changes")


def _base(file: File) -> str:
    """Git's name for the content that the file's lines are changed from; empty if the patch does not say."""
    return file.sections[0].header("index").partition("..")[0]


def _kind(file: File) -> list[str]:
    """What the patch says of the file beside its content."""
    names = ("new file mode", "deleted file mode", "new mode", "rename from")
    return [file.sections[0].header(name) for name in names]


def _with_hunks(change: FileChange, hunks: list[Hunk], remark: str = "") -> File:
    signs = [line.sign for hunk in hunks for line in hunk.lines]
    change.insertions, change.deletions = signs.count("+"), signs.count("-")
    return File(change, (), remark, hunks)
