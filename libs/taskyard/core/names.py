"""What a record's name may look like."""

import re

PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}"
RULE = "use up to 63 letters, digits, - and _, starting with a letter or a digit"
RUNTIME_ID_RULE = "use 8 to 64 letters, digits, - and _"


def is_name(text: str) -> bool:
    """Whether the text may be the name of an agent, a workflow or another record."""
    return re.fullmatch(PATTERN, text) is not None


def is_folder_name(text: str) -> bool:
    """Whether the text may be a repository's name, which may also have dots."""
    return is_name(text[:1] + text[1:].replace(".", "-"))


def is_variable(text: str) -> bool:
    """Whether the text may be the name of an environment variable."""
    return re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", text) is not None


def is_id(text: str) -> bool:
    """Whether the text has the form of a record's whole ID."""
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def is_runtime_id(text: str) -> bool:
    """Whether a runtime may give itself this ID."""
    return re.fullmatch(r"[A-Za-z0-9_-]{8,64}", text) is not None
