"""Reads the patches that git writes: first into files, and a file's lines only when they are wanted.

A patch may stop anywhere, because a long one is cut. Its text is kept exactly, carriage returns included.
"""

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile

from taskyard.v1.work_pb2 import FileChange, RepositoryWork, Work

# The names of a checkpoint's parts, by whether they cover all that follows the base, or one task's changes.
PATCH_PARTS = {False: "task.diff", True: "total.diff"}
LISTING_PARTS = {False: "task.files", True: "total.files"}  # Only work with very many files has these.

CUT_NOTE = "[The diff is cut here"
CUT_NOTE_BYTES = 200

_FRAME_BYTES = 4  # What protobuf puts before each entry of a list, at most.
_START = b"diff --git "
_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
# At least one of the two is quoted, which leaves only one place for the space between them.
_TWO_NAMES = re.compile(rb'(%s|[^"]*(?= ")) (%s|[^"]*)' % (_QUOTED, _QUOTED))
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|(.))")
_CONTROLS = bytes.maketrans(b"abtnvfr", b"\a\b\t\n\v\f\r")
_BINARY = re.compile(rb"^(Binary files .* differ|GIT binary patch)$", re.MULTILINE)


@dataclass(frozen=True)
class Line:
    """One line of a file, with its number on each side that has it, and 0 on the other."""

    old_number: int
    new_number: int
    text: str  # It ends with its line break, unless it is the last of a file that has none.

    @property
    def sign(self) -> str:
        """`+` for a line that was added, `-` for one that was removed, and otherwise a space."""
        return " " if self.old_number and self.new_number else "+" if self.new_number else "-"


@dataclass
class Hunk:
    """Neighbouring lines. `after` is the number of the old line that comes before them."""

    after: int
    function: str = ""  # What git takes for the function that they are in.
    lines: list[Line] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    """What a patch says of one file. A file that becomes a link has two sections."""

    path: str
    old_path: str  # It is empty unless the file was renamed.
    head: bytes
    body: bytes

    def header(self, name: str) -> str:
        """The rest of the header line that starts so, such as with `new mode`; empty if none does."""
        return _header(self.head, name).decode(errors="replace")

    @property
    def is_binary(self) -> bool:
        """Whether git takes the file for binary."""
        return bool(_BINARY.search(self.head))

    @property
    def lacks_content(self) -> bool:
        """Whether the section only says that a binary file differs, which `git apply` refuses."""
        return self.is_binary and b"\nGIT binary patch\n" not in self.head

    def change(self) -> FileChange:
        """The file's entry in a listing, counted from the lines that the section has."""
        added, removed = self.body.count(b"\n+"), self.body.count(b"\n-")
        return FileChange(
            path=self.path, old_path=self.old_path, insertions=added, deletions=removed, binary=self.is_binary
        )

    def hunks(self) -> list[Hunk]:
        """Its lines, numbered. Bytes that are not UTF-8 become escapes, so that they differ visibly."""
        hunks: list[Hunk] = []
        old = new = 0
        for row in self.body.split(b"\n"):
            if start := _HUNK.fullmatch(row):
                # A side without lines is given by the number of the line before it.
                old, new = (max(int(start[n]) - (start[n + 1] != b"0"), 0) for n in (1, 3))
                hunks.append(Hunk(old, start[5].decode(errors="replace").strip()))
            elif hunks and row[:1] in (b" ", b"+", b"-"):
                in_old, in_new = row[:1] != b"+", row[:1] != b"-"
                old, new = old + in_old, new + in_new
                text = row[1:].decode(errors="backslashreplace") + "\n"
                hunks[-1].lines.append(Line(old * in_old, new * in_new, text))
            elif hunks and hunks[-1].lines and row.startswith(b"\\"):
                last = hunks[-1].lines.pop()
                hunks[-1].lines.append(Line(last.old_number, last.new_number, last.text.removesuffix("\n")))
        return hunks


def is_cut(patch: bytes) -> bool:
    """Whether a stored patch ends before the changes do."""
    return f"\n{CUT_NOTE}".encode() in patch[-CUT_NOTE_BYTES:]


def sections(patch: bytes) -> list[Section]:
    """Read a patch into its files, in its own order."""
    return [_section(text) for text in (b"\n" + patch).split(b"\n" + _START)[1:]]


def folder_of(work: Work, repository: RepositoryWork) -> str:
    """What a repository's paths begin with in the patch: its name, if the work has several."""
    return f"{repository.name}/" if len(work.repositories) > 1 else ""


def in_folder(folder: str, files: Iterable[FileChange]) -> list[FileChange]:
    """Copies of a repository's entries, with `folder` before their paths."""
    moved = [copy.copy(file) for file in files]
    for file in moved:
        file.path, file.old_path = folder + file.path, file.old_path and folder + file.old_path
    return moved


def fitting(files: Sequence[FileChange], size: int) -> Sequence[FileChange]:
    """As many of the first entries as a message of `size` bytes holds."""
    ends = accumulate(file.ByteSize() + _FRAME_BYTES for file in files)
    return files[: sum(1 for _ in takewhile(lambda end: end <= size, ends))]


def complete(listed: Sequence[FileChange], patch: bytes) -> list[FileChange]:
    """Git's listing of the first files, followed by the other files that the patch names."""
    known = {file.path for file in listed}
    others: dict[str, FileChange] = {}
    for change in (section.change() for section in sections(patch) if section.path not in known):
        if earlier := others.get(change.path):
            change.insertions += earlier.insertions
            change.deletions += earlier.deletions
        others[change.path] = change
    return [*listed, *others.values()]


def without_binary_content(patch: bytes) -> bytes:
    """The patch for reading: what binary files hold is left out, so it no longer applies."""
    return re.sub(
        rb"(?m)(?<=^GIT binary patch\n)(?:(?:literal|delta) \d+\n(?:[A-Za-z]\S+\n)*\n)+", b"", patch
    )


def quoted(path: str) -> str:
    """A printable path as a patch's header must spell it."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return path if escaped == path else f'"{escaped}"'


def _section(text: bytes) -> Section:
    head, marker, rest = text.partition(b"\n@@ ")
    names = head.partition(b"\n")[0]
    renamed = _header(head, "rename from"), _header(head, "rename to")
    if b'"' in names and (found := _TWO_NAMES.fullmatch(names)):
        old, new = found.groups()
    else:
        # Names can hold " b/". Both have the same prefix, so their lengths tell where the first one ends.
        middle = (len(names) - 1 + len(renamed[0]) - len(renamed[1])) // 2
        old, new = names[:middle], names[middle + 1 :]
    return Section(_path(new), _path(old) if renamed[0] else "", head, marker[1:] + rest)


def _header(head: bytes, name: str) -> bytes:
    return head.partition(f"\n{name} ".encode())[2].partition(b"\n")[0]


def _path(name: bytes) -> str:
    """A name from a header, without git's quoting and its `a/` or `b/`."""
    if re.fullmatch(_QUOTED, name):
        name = _ESCAPE.sub(_unescaped, name[1:-1])
    return name[2:].decode(errors="replace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if escape[1] else escape[2].translate(_CONTROLS)
