"""The files of `taskyard issue import`."""

from taskyard.client import syntax
from taskyard.client.fields import assign, choose, within
from taskyard.core import limits
from taskyard.v1.issue_pb2 import ImportEntry

_OF_ENTRY = ("name", "after", "parent")
_OF_ISSUE = (
    *("title", "description", "assignee", "workflow", "repositories", "stack", "key", "labels", "priority"),
    *("budget", "check", "max_fixes", "max_retries", "owner", "followers", "tries"),
)
# People also write what they know from the flags of `issue create`.
_SYNONYMS = {
    "id": "name",
    "assign": "assignee",
    "agent": "assignee",
    "repo": "repositories",
    "try": "tries",
    "label": "labels",
}


def read_issues(data: bytes, source: str) -> list[ImportEntry]:
    """Read a YAML or JSON list of issues. An InvalidArgument names `source`, the entry and the field."""
    try:
        trees = [tree for document in syntax.parse(data) for tree in _listed(document) if tree is not None]
        if len(trees) > limits.IMPORTED_ISSUES:
            raise ValueError(f"it has more than {limits.IMPORTED_ISSUES:,} issues; split it")
        return [_read(tree, position) for position, tree in enumerate(trees, 1)]
    except ValueError as error:
        raise syntax.refusal(source, error) from error


def _listed(document: syntax.Tree) -> list[syntax.Tree]:
    """A document is a list of issues, such a list under `issues`, or one issue."""
    if isinstance(document, dict) and [key.strip().lower() for key in document] == ["issues"]:
        [document] = document.values()
    return document if isinstance(document, list) else [document]


def _read(tree: syntax.Tree, position: int) -> ImportEntry:
    entry, seen = ImportEntry(), set()
    try:
        if not isinstance(tree, dict):
            raise ValueError("it must be a mapping of fields, such as `title: Fix the login`")
        for key, value in tree.items():
            word = choose(key, [*_OF_ENTRY, *_OF_ISSUE, *_SYNONYMS], "a field")
            if (field := _SYNONYMS.get(word, word)) in seen:
                raise ValueError(f"{field!r} appears twice; keep one")
            seen.add(field)
            # YAML takes `after: #12` for a comment, and the issue would start without waiting.
            if value is None and field in ("after", "parent"):
                raise ValueError(f"{field}: it is empty; remove it, or write a number without # or in quotes")
            assign(entry if field in _OF_ENTRY else entry.issue, field, value)
        if not entry.issue.title.strip():
            raise ValueError("it needs a `title`")
    except ValueError as error:
        raise within(error, f"entry {position}") from error
    return entry
