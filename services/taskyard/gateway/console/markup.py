"""The only place where users' and agents' text becomes HTML."""

import html
import re
from bisect import bisect_right
from functools import lru_cache
from itertools import pairwise
from typing import Any

import nh3
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import STANDARD_TYPES
from pygments.util import ClassNotFound

# Parsers and lexers can take minutes over text that is huge or has very long lines.
MARKDOWN_CHARACTERS = 100_000
HIGHLIGHT_LINE_CHARACTERS = 500

Marks = list[tuple[int, int]]  # Where the stretches of a line that have changed begin and end.

_UNCOLOURED = ("", "w", "n", "p", "o")
_UNSEEN = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]")
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")


def _highlight(lines: list[str], lexer: Lexer | None) -> list[Markup]:
    if lexer is None or any(len(line) > HIGHLIGHT_LINE_CHARACTERS or "\r" in line for line in lines):
        return [escape(line) for line in lines]
    coloured = pygments.highlight("\n".join(lines) + "\n", lexer, _FORMATTER).split("\n")
    return [Markup(line) for line in coloured[: len(lines)]]


@lru_cache(maxsize=256)
def _lexer_for(filename: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(filename, stripnl=False)
    except ClassNotFound:
        return None


def _tokens(path: str, lines: list[str]) -> list[list[tuple[str, str]]]:
    """Each line as pieces of text, with the class of each piece's colour."""
    lexer = _lexer_for(path.rpartition("/")[2])
    plain = [[("", line)] for line in lines]
    if lexer is None or any(len(line) > HIGHLIGHT_LINE_CHARACTERS for line in lines):
        return plain
    found: list[list[tuple[str, str]]] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        first, *others = text.split("\n")
        found[-1].append((_colour(kind), first))
        found += [[(_colour(kind), each)] for each in others]
    # A few lexers drop or add text, and a reviewer must see just what the file holds.
    is_faithful = ["".join(text for _, text in line) for line in found[:-1]] == lines
    return found[:-1] if is_faithful else plain


@lru_cache(maxsize=512)
def _colour(kind: Any) -> str:
    while kind not in STANDARD_TYPES:
        kind = kind.parent
    name = STANDARD_TYPES[kind]
    return "" if name in _UNCOLOURED else f"t-{name}"


def visible(text: str) -> Markup:
    """Text as HTML, with each character named that would hide, or would reorder its neighbours."""
    return Markup(
        _UNSEEN.sub(lambda found: f'<span class="unseen">U+{ord(found[0]):04X}</span>', escape(text))
    )


def _line(tokens: list[tuple[str, str]], marks: Marks) -> Markup:
    pieces, start = [], 0
    edges = sorted(edge for mark in marks for edge in mark)
    for colour, text in tokens:
        end = start + len(text)
        cuts = [start, *(edge for edge in edges if start < edge < end), end]
        for left, right in pairwise(cuts if text else ()):
            piece = str(visible(text[left - start : right - start]))
            piece = f'<span class="{colour}">{piece}</span>' if colour else piece
            pieces.append(f"<mark>{piece}</mark>" if bisect_right(edges, left) % 2 else piece)
        start = end
    return Markup("".join(pieces).replace("</mark><mark>", ""))


def highlight_file(path: str, lines: list[str], marks: list[Marks]) -> list[Markup]:
    """A piece of HTML for each line, coloured as the file's name suggests, with its `marks` standing out."""
    return [_line(*pair) for pair in zip(_tokens(path, lines), marks, strict=True)]


def _highlight_fence(code: str, language: str, _attributes: str) -> str:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return html.escape(code)
    return "\n".join(_highlight(code.split("\n"), lexer))


# Raw HTML stays text, and an image becomes a link: loading one would tell its host who is reading.
_PARSER = MarkdownIt("js-default", {"breaks": True, "highlight": _highlight_fence}).disable("image")
_CLEANER = nh3.Cleaner(
    attributes={"a": {"href", "title"}, "span": {"class"}, "ol": {"start"}},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
)


@lru_cache(maxsize=512)
def _render(text: str) -> Markup:
    return Markup(_CLEANER.clean(_PARSER.render(text)))


def markdown(text: str) -> Markup:
    """Render Markdown as safe HTML. Text that is too long to parse is shown as it is."""
    return _render(text) if len(text) <= MARKDOWN_CHARACTERS else Markup("<pre>{}</pre>").format(text)
