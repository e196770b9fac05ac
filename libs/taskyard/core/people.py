"""The rules about people: what a role allows, who counts as a person, and who may pass a gate."""

import re
from collections.abc import Collection

from taskyard.core import access
from taskyard.core.remedies import Remedy
from taskyard.v1 import common_pb2, person_pb2
from taskyard.v1.common_pb2 import Author
from taskyard.v1.token_pb2 import TokenKind

KIND_OF_ROLE = {
    person_pb2.ROLE_VIEWER: access.VIEWER,
    person_pb2.ROLE_MEMBER: access.MEMBER,
    person_pb2.ROLE_ADMIN: access.ADMIN,
}
_RISING_RIGHTS = list(KIND_OF_ROLE.values())


def limited(kind: TokenKind.ValueType, person: person_pb2.Person) -> TokenKind.ValueType:
    """The kind that a person's token counts as, which is no more than their role allows."""
    if kind not in _RISING_RIGHTS:
        return kind
    return min(kind, KIND_OF_ROLE[person.role], key=_RISING_RIGHTS.index)


def can_act(person: person_pb2.Person) -> bool:
    """Whether the person can answer, review and retry."""
    return not person.disabled and person.role != person_pb2.ROLE_VIEWER


def is_person(author: Author) -> bool:
    """Whether a person did it, themselves or through an integration, and not an agent or a program."""
    return author.kind == common_pb2.AUTHOR_KIND_PERSON


def name_from(text: str) -> str:
    """A valid name that resembles a login or the first part of an e-mail address."""
    return re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("_-")[:50] or "person"


def why_not_approve(
    person: str, is_admin: bool, reviewers: Collection[str] | None, excluded: str | None
) -> str:
    """Why someone may not pass a gate; empty if they may. `person` is empty for a token that is nobody's.

    `reviewers` are those of the gate's reviewers who can still act, or None if it names nobody. `excluded`
    is the issue's author, or None if the gate excludes nobody.
    """
    if reviewers is None and excluded is None:
        return ""
    if not person:
        return f"This gate needs to know who approves; sign in as a person: `{Remedy.SIGN_IN.command()}`."
    if person == excluded:
        return "You filed this issue, and this gate needs someone else to approve it."
    if reviewers and person not in reviewers:
        return f"Only {' or '.join(reviewers)} can approve this."
    if reviewers is not None and not reviewers and not is_admin:
        return "None of this gate's reviewers can approve it, so an admin must."
    return ""
