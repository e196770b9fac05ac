"""Reads git's unified diff into files, hunks and numbered lines. The text may stop anywhere."""

import re
from dataclasses import dataclass, field

from markupsafe import Markup

from taskyard.gateway.console.markup import highlight_file

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_PATH = re.compile(r'diff --git "?a/.* "?b/(.*?)"?$')
_NOTES = ("new file", "deleted file", "rename from", "new mode", "Binary files", "GIT binary patch")


@dataclass
class DiffLine:
    """One line, with its numbers on the sides that have it. `sign` is `+`, `-` or a space."""

    sign: str
    old_number: int | None
    new_number: int | None
    html: Markup


@dataclass
class Hunk:
    """A run of lines under one `@@` heading."""

    heading: str
    lines: list[DiffLine]


@dataclass
class File:
    """One file's changes. `notes` are facts such as that it is new or binary."""

    path: str
    notes: list[str] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)

    def count(self, sign: str) -> int:
        """How many of its lines have this sign."""
        return sum(line.sign == sign for hunk in self.hunks for line in hunk.lines)


def parse(patch: str) -> list[File]:
    """Read a patch into its files."""
    return [_file(text) for text in re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE)[1:]]


def _file(text: str) -> File:
    head, *hunks = (part.split("\n") for part in re.split(r"\n(?=@@ )", text))
    named = _PATH.match(head[0])
    path = named[1] if named else head[0]
    return File(
        path,
        notes=[_note(line) for line in head if line.startswith(_NOTES)],
        hunks=[_hunk(path, lines[0], lines[1:]) for lines in hunks],
    )


def _note(line: str) -> str:
    return "binary" if "binary" in line[:10].lower() else re.sub(r"(?<=file) mode \d+$", "", line)


def _hunk(path: str, heading: str, body: list[str]) -> Hunk:
    start = _HUNK.match(heading)
    old, new = (int(start[1]), int(start[2])) if start else (0, 0)
    body = [line.removesuffix("\r") for line in body if line.startswith((" ", "+", "-"))]
    lines = []
    for line, html in zip(body, highlight_file(path, [line[1:] for line in body]), strict=False):
        in_old, in_new = line[0] != "+", line[0] != "-"
        lines.append(DiffLine(line[0], old if in_old else None, new if in_new else None, html))
        old, new = old + in_old, new + in_new
    return Hunk(heading, lines)
