"""Finding `@name` in Markdown. Code, quotes, addresses and an escaped `\\@` mention nobody."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from taskyard.core import names

# An at sign mentions nobody inside an e-mail address, a URL or a package's name such as @scope/name.
_MENTION = re.compile(rf"(?<![\w.+/@=%-])@({names.PATTERN})(?![\w@-]|/\w)")
# This allows thousands of lines of prose and any amount of fenced code, and keeps a parse under a second.
_PARSER_STEPS = 20_000


class TooIntricate(Exception):
    """The text has more Markdown than is worth parsing for mentions."""


def _count_step(state: Any, *_: object) -> bool:
    state.env["steps"] += 1
    if state.env["steps"] > _PARSER_STEPS:
        raise TooIntricate
    return False


_BLOCKS = MarkdownIt("commonmark").disable("inline")
_BLOCKS.block.ruler.before(
    "table", "count", _count_step, {"alt": ["paragraph", "reference", "blockquote", "list"]}
)
_INLINE = MarkdownIt("commonmark").disable("text_join")  # This keeps escapes apart from plain text.
_INLINE.inline.ruler.before("text", "count", _count_step)


def mentions(markdown: str) -> list[str]:
    """The names mentioned, in lower case, each once, in order."""
    if not _MENTION.search(markdown.replace("_", " ")):
        return []
    found = (name for text in _prose(markdown) for name in _MENTION.findall(text))
    return list(dict.fromkeys(name.lower() for name in found))


def _prose(markdown: str) -> Iterator[str]:
    quoted, env = 0, {"steps": 0}
    for block in _BLOCKS.parse(markdown, env):
        if block.type.startswith("blockquote"):
            quoted += block.nesting
        elif block.type == "inline" and not quoted and "@" in block.content:
            if len(block.content) > _PARSER_STEPS:  # One step of the parser may scan a whole paragraph.
                raise TooIntricate
            spans = _INLINE.parseInline(block.content, env)[0].children or []
            # Emphasis leaves no gap, so that **me**@example.com stays an address.
            yield "".join(
                s.content if s.type == "text" else "" if s.tag in ("em", "strong") else " " for s in spans
            )
