"""Notices as one message for people, in which an agent's words can be nothing but words."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from taskyard.connector.notifiers.notices import Notice
from taskyard.core.text import headline

# These keep a message within the 2,000 characters that the strictest chats accept.
_CAUSE_CHARACTERS, _CAUSE_LINES, _LISTED = 800, 12, 8

_BREAK = "\N{ZERO WIDTH SPACE}"
_DISARMED = {
    # Chats make mentions and links of <!here>, <@U1>, <at>Ann</at>, <url|text> and <a href>.
    "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
    ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
    "@": f"@{_BREAK}",  # As in @everyone.
    "](": "] (",  # As in Markdown's [text](url).
    "://": "[:]//",
    "www.": "www[.]",
    "=?": f"={_BREAK}?",  # A mail client would decode =?utf-8?...?= into any text at all.
}
_ACTIVE = re.compile("|".join(map(re.escape, _DISARMED)) + r"|&(?=#?\w+;)", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    """A title of one line, and a body in plain text."""

    title: str
    body: str


def inert(line: str) -> str:
    """One line of untrusted text, which no chat or mail client will take for a mention, link or header."""
    # Control and format characters could break a header, reverse the text or hide one of the patterns.
    spaced = " ".join(line.split())
    plain = "".join(each for each in spaced if unicodedata.category(each) not in ("Cc", "Cf"))
    return _ACTIVE.sub(lambda found: _DISARMED.get(found[0].lower(), f"&{_BREAK}"), plain)


def _quoted(cause: str) -> str:
    """The start of a cause, with a bar before each line, so that none can pass for Taskyard's own."""
    lines = cause.strip()[:_CAUSE_CHARACTERS].splitlines()[:_CAUSE_LINES]
    is_cut = lines != cause.strip().splitlines()
    return textwrap.indent("\n".join(map(inert, lines)) + " …" * is_cut, "│ ", lambda _: True)


def compose(notices: Sequence[Notice], console_url: str, *, is_digest: bool = False) -> Message:
    """One message for all these notices, each with the link to the page that deals with it."""
    if len(notices) == 1 and not is_digest:
        [notice] = notices
        ways = [f"Open it: {notice.url}", *([f"Or run: {inert(notice.command)}"] if notice.command else [])]
        body = "\n\n".join(filter(None, [_quoted(notice.cause), "\n".join(ways)]))
        return Message(f"Taskyard: {inert(headline(notice.title, 150))}", body)
    entries = [_entry(notice) for notice in notices[:_LISTED]]
    if len(notices) > _LISTED:
        entries.append(f"And {len(notices) - _LISTED:,} more: {console_url}/inbox")
    count = f"{len(notices):,} update{'s' * (len(notices) != 1)}"
    return Message(f"Taskyard: {'your daily digest, ' * is_digest}{count}", "\n\n".join(entries))


def _entry(notice: Notice) -> str:
    lines = (f"• {inert(headline(notice.title, 70))}", _quoted(headline(notice.cause, 70)), notice.url)
    return "\n".join(filter(None, lines))
