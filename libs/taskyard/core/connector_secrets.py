"""Which environment variables are meant for the connector, so that a record may name them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from taskyard.core import names
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline

# An operator who gives a variable such a name means it for the connector.
USUAL_PATTERNS = ("NOTIFY_*", "NOTIFIER_*", "FORGE_*")


def _is_taskyards_own(name: str) -> bool:
    return name.upper().startswith("TASKYARD_")


def is_meant_for_connector(name: str, more_patterns: Iterable[str]) -> bool:
    """Whether the connector may read this variable for a record. No pattern reaches Taskyard's own."""
    patterns = (*USUAL_PATTERNS, *more_patterns)
    return not _is_taskyards_own(name) and any(fnmatchcase(name, pattern) for pattern in patterns)


def git_secret_of(token_secret: str) -> str:
    """The name of the secret that runtimes are lent, for a forge whose own token has this name."""
    return f"{token_secret}_GIT"


def check_name(field: str, name: str) -> None:
    """Refuse what cannot be a secret's name. The error does not repeat it, since it may be the secret."""
    if not names.is_variable(name):
        raise InvalidArgument(
            f"{field}: give the name of a variable of the connector, such as NOTIFY_TEAM, and not its value."
        )
    if _is_taskyards_own(name):
        raise InvalidArgument(f"{field}: {headline(name)} is one of Taskyard's own settings; name another.")
