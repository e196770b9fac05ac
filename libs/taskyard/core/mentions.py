"""Finding `@name` in Markdown. Code, quotes, addresses and an escaped `\\@` mention nobody."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from taskyard.core import names

# Not inside an e-mail address, a URL or a package's name such as @scope/name.
_MENTION = re.compile(rf"(?<![\w.+/@=%-])@({names.PATTERN})(?![\w@-]|/\w)")
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_INLINE = MarkdownIt("commonmark").disable("text_join")  # keeps escapes apart from plain text


def mentions(markdown: str) -> list[str]:
    """The names mentioned, in lower case, each once, in order."""
    if not _MENTION.search(markdown.replace("_", " ")):
        return []
    found = (name for text in _prose(markdown) for name in _MENTION.findall(text))
    return list(dict.fromkeys(name.lower() for name in found))


def _prose(markdown: str) -> Iterator[str]:
    quoted = 0
    for block in _BLOCKS.parse(markdown):
        if block.type.startswith("blockquote"):
            quoted += block.nesting
        elif block.type == "inline" and not quoted and "@" in block.content:
            spans = _INLINE.parseInline(block.content)[0].children or []
            # Emphasis leaves no gap, so that **me**@example.com stays an address.
            yield "".join(
                s.content if s.type == "text" else "" if s.tag in ("em", "strong") else " " for s in spans
            )
