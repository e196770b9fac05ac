"""The message of the commit that ends a task."""

import re
from collections.abc import Sequence

from taskyard.core import limits
from taskyard.core.text import headline, shorten

_SUBJECT_CHARACTERS = 72
_FEWEST_TELLING_WORDS = 3  # "Done." and "All set!" say nothing about the work.
_BODY_BYTES = 4 * limits.KIB


def compose(title: str, answer: str, changed: Sequence[str], *, is_first: bool) -> str:
    """Say what one task did. All of a line's tasks share a title, so only its first commit is named by it."""
    title = headline(title, _SUBJECT_CHARACTERS) or "Work"
    body = re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "", shorten(answer.strip(), _BODY_BYTES))
    body = re.sub(r"(?m)^(?=Taskyard-)", " ", body)  # The runtime reads its own trailers back.
    if is_first:
        return "\n\n".join(filter(None, [title, body]))
    files = f"Change {', '.join(changed[:10])}" if changed else title
    subject = headline(_first_sentence(body) or files, _SUBJECT_CHARACTERS)
    return "\n\n".join(filter(None, [subject, body, f"Part of: {title}"]))


def _first_sentence(markdown: str) -> str:
    """The first sentence of an answer that says something, without its mark-up."""
    plain = re.sub(r"(?m)^\s*(#.*|[-*>] )|\*\*", "", markdown)
    sentences = (each.strip() for each in re.split(r"[.!:](?:\s|$)|\n", plain))
    return next((each for each in sentences if len(each.split()) >= _FEWEST_TELLING_WORDS), "")
