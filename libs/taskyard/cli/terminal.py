"""Everything reaches the terminal through here, so that nobody's text can act on it."""

import re
import sys
import threading
from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

# A piece of a line is plain text, text with the name of a style, or text that has been styled already.
Part = str | tuple[str, str] | Text

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\r+(?=\n|$)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNBOUNDED = 100_000  # A pipe is given this width, so that no line is wrapped or cut.

# Rich's live display can leave stale lines when one thread prints while another redraws it.
drawing = threading.RLock()


def console(stderr: bool = False) -> Console:
    """The one console for standard output, or the one for standard error."""
    return _console(stderr)


@cache
def _console(stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNBOUNDED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def clean(text: str) -> str:
    """Drop colour codes and the like, and make every other control character visible."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", _ESCAPES.sub("", text).replace("\r", "\n"))


def text(*parts: Part) -> Text:
    """Join parts into one styled text, with their control characters made harmless."""
    whole = Text()
    for part in parts:
        if isinstance(part, Text):
            whole.append_text(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            whole.append(clean(words), style)
    return whole


def say(*parts: Part, stderr: bool = False) -> None:
    """Print the parts as one line."""
    with drawing:
        console(stderr).print(text(*parts), soft_wrap=True)


def remark(sentence: str) -> None:
    """Print something beside the result on standard error, so that a pipe does not get it."""
    say((sentence, "dim"), stderr=True)


def warn(sentence: str) -> None:
    """Print a warning on standard error."""
    say(("Warning: ", "bold yellow"), sentence, stderr=True)


def suggest(purpose: str, command: str) -> None:
    """Print a command that the user might type next, after what it is for."""
    say((f"  {purpose}: ", "dim"), (command, "cyan"))


def heading(title: str) -> None:
    """Print a heading, after an empty line."""
    say("\n", (title, "bold"))


def stream(pieces: Iterable[tuple[str, str]]) -> None:
    """Write styled pieces without laying them out, which is fast enough for logs and patches."""
    segments = [Segment(clean(words), Style.parse(style) if style else None) for words, style in pieces]
    with drawing:
        console().print(Segments(segments), crop=False)


def columns(rows: Iterable[Sequence[Part]]) -> Text:
    """Rows of one line each, aligned. What does not fit the terminal is cut off at the right."""
    cells = [[_on_one_line(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    whole = Text(no_wrap=True, overflow="ellipsis")
    for number, row in enumerate(cells):
        line = Text()
        for cell, width in zip(row, widths, strict=True):
            if width:
                line.append_text(cell).append(" " * (width - cell.cell_len + 2))
        line.rstrip()
        whole.append("\n" if number else "").append_text(line)
    return whole


def _on_one_line(part: Part) -> Text:
    cell = text(part)
    cell.plain = cell.plain.replace("\n", " ").replace("\t", " ")
    return cell


def table(header: Iterable[str], rows: Sequence[Sequence[Part]]) -> None:
    """Print a table. A column that is empty in every row is left out."""
    titles = [
        (title.upper() if any(text(row[place]) for row in rows) else "", "dim")
        for place, title in enumerate(header)
    ]
    laid_out = columns([titles, *rows])
    console().print(laid_out, no_wrap=True, overflow="ellipsis")
