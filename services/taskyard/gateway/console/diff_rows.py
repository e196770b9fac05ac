"""A file's hunks as the rows of a table: coloured, with changed words marked, and paired for two columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, zip_longest

from markupsafe import Markup

from taskyard.core.matching import BoundedMatcher
from taskyard.core.patches import Hunk, Line
from taskyard.gateway.console.diffs import File
from taskyard.gateway.console.markup import HIGHLIGHT_LINE_CHARACTERS, Marks, highlight_file

SHOWN_LINES = 20_000  # of one file
_COLOURED_LINES = 3000  # Colouring a longer file would keep its reader waiting.
_LEAST_LIKENESS = 0.4  # In lines that are less alike than this, marking words would only be noise.
_ALIGNED_LINES = 40  # In a longer run of changes, lines are paired by their places alone.
_NAME = re.compile(r"\w+")
_STEPS_A_WORD = 100
_WORD = re.compile(r"\w+|\s+|.")


@dataclass(frozen=True)
class Cell:
    """A line as it is shown. `ending` names its line break where that matters."""

    line: Line
    html: Markup
    ending: str


@dataclass(frozen=True)
class Block:
    """One hunk, both as one column and as pairs of an old and a new line."""

    heading: str
    cells: list[Cell]
    pairs: list[tuple[Cell | None, Cell | None]]

    @property
    def changed(self) -> int:
        """How many of its lines were added or removed."""
        return sum(cell.line.sign != " " for cell in self.cells)


def blocks(file: File) -> list[Block]:
    """The blocks for a file's first SHOWN_LINES lines."""
    path, hunks = file.change.path, file.hunks()
    lines = [line for hunk in hunks for line in hunk.lines]
    is_mixed = len({line.text.endswith("\r\n") for line in lines if line.text.endswith("\n")}) > 1
    found, room = [], SHOWN_LINES
    for hunk in hunks:
        if shown := hunk.lines[:room]:
            found.append(_block(path if len(lines) <= _COLOURED_LINES else "", hunk, shown, is_mixed))
            room -= len(shown)
    return found


def _block(path: str, hunk: Hunk, lines: list[Line], is_mixed: bool) -> Block:
    pairs = list(_pairs(lines))
    marks: dict[Line, Marks] = {}
    for old, new in pairs:
        if old and new and old is not new:
            marks[old], marks[new] = _changed_words(_bare(old), _bare(new))
    cells: dict[Line | None, Cell] = {}
    # Each side is coloured as the text that it is, or a quote that only one side has would upset the other.
    sides = [line for line in lines if line.old_number], [line for line in lines if line.new_number]
    for side in sides if any(line.sign == "-" for line in lines) else sides[1:]:
        coloured = highlight_file(
            path, [_bare(line) for line in side], [marks.get(line, []) for line in side]
        )
        for line, html in zip(side, coloured, strict=True):
            cells[line] = Cell(line, html, _ending(line, is_mixed))
    old_span, new_span = (
        f"{getattr(side[0], number) if side else 0},{len(side)}"
        for side, number in zip(sides, ("old_number", "new_number"), strict=True)
    )
    return Block(
        f"@@ -{old_span} +{new_span} @@ {hunk.function}",
        [cells[line] for line in lines],
        [(cells.get(old), cells.get(new)) for old, new in pairs],
    )


def _pairs(lines: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    """Each removed line with the added one that takes its place, and each other line with itself."""
    for is_kept, group in groupby(lines, lambda line: line.sign == " "):
        run = list(group)
        if is_kept:
            yield from zip(run, run, strict=True)
        else:
            old, new = ([line for line in run if line.sign == sign] for sign in "-+")
            yield from zip_longest(_spread(old, new), _spread(new, old))


def _spread(lines: list[Line], others: list[Line]) -> list[Line | None]:
    """The lines, with gaps that bring each beside the one most like it, if there are more of the others."""
    spare = len(others) - len(lines)
    if spare <= 0 or len(others) > _ALIGNED_LINES:
        return list(lines)
    spread: list[Line | None] = []
    for line in lines:
        scores = [_likeness(line, other) for other in others[len(spread) :][: spare + 1]]
        gap = scores.index(max(scores)) if max(scores) >= _LEAST_LIKENESS else 0
        spread += [*[None] * gap, line]
        spare -= gap
    return spread


def _likeness(one: Line, other: Line) -> float:
    """The share of their words that two lines have in common."""
    words, others = (set(_NAME.findall(line.text[:HIGHLIGHT_LINE_CHARACTERS])) for line in (one, other))
    return len(words & others) / (len(words | others) or 1)


def _bare(line: Line) -> str:
    return line.text.removesuffix("\r\n").removesuffix("\n")


def _ending(line: Line, is_mixed: bool) -> str:
    if not line.text.endswith("\n"):
        return "no line break at the end"
    if not is_mixed or line.sign == " ":
        return ""
    return "CRLF" if line.text.endswith("\r\n") else "LF"


def _changed_words(old: str, new: str) -> tuple[Marks, Marks]:
    if max(len(old), len(new)) > HIGHLIGHT_LINE_CHARACTERS:
        return [], []
    words = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, side))] for side in words)
    matcher = BoundedMatcher(*words, _STEPS_A_WORD, autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    old_marks = [(old_at[start], old_at[end]) for _, start, end, _, _ in edits if start < end]
    new_marks = [(new_at[start], new_at[end]) for _, _, _, start, end in edits if start < end]
    changed = sum(end - start for start, end in (*old_marks, *new_marks))
    is_alike = changed <= (1 - _LEAST_LIKENESS) * (len(old) + len(new))
    return (old_marks, new_marks) if is_alike else ([], [])
