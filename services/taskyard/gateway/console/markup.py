"""The only place where users' and agents' text becomes HTML."""

import html
from functools import lru_cache

import nh3
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

# Parsers and lexers can take minutes over text that is huge or has very long lines.
MARKDOWN_CHARACTERS = 100_000
HIGHLIGHT_LINE_CHARACTERS = 500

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


def highlight_file(path: str, lines: list[str]) -> list[Markup]:
    """One piece of HTML for each line."""
    return _highlight(lines, _lexer_for(path.rpartition("/")[2]))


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
