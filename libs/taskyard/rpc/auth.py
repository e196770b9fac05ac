"""How a call carries its token and its workspace."""

import re
from collections.abc import Iterable
from typing import Any

from taskyard.core.errors import InvalidArgument, Unauthenticated

TOKEN_KEY = "authorization"
WORKSPACE_KEY = "taskyard-workspace"
PERSON_KEY = "taskyard-person"

Metadata = tuple[tuple[str, str], ...]

_HEADER_VALUE = re.compile(r"[\x21-\x7e]{0,512}")


def call_metadata(token: str, workspace: str = "", person: str = "") -> Metadata:
    """The metadata for an outgoing call. It refuses values that cannot travel in a header."""
    if not _HEADER_VALUE.fullmatch(token):
        raise Unauthenticated("The token has characters that no token has; copy it again.", "BAD_TOKEN")
    if not _HEADER_VALUE.fullmatch(workspace):
        raise InvalidArgument(f"{workspace!r} is not a workspace's name.")
    if not _HEADER_VALUE.fullmatch(person):
        raise InvalidArgument(f"{person!r} is not a person's name.")
    pairs = ((TOKEN_KEY, token and f"Bearer {token}"), (WORKSPACE_KEY, workspace), (PERSON_KEY, person))
    return tuple((key, value) for key, value in pairs if value)


def read_metadata(metadata: Iterable[Any] | None) -> tuple[str, str]:
    """The token and the workspace of an incoming call; each is empty if it was not given."""
    values = dict(metadata or ())
    scheme, _, token = values.get(TOKEN_KEY, "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else "", values.get(WORKSPACE_KEY, "")


def read_person(metadata: Iterable[Any] | None) -> str:
    """The person for whom an incoming call claims to act; empty if it names none."""
    return str(dict(metadata or ()).get(PERSON_KEY, ""))
