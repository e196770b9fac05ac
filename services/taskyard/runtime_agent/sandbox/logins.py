"""Keeps the sandbox's copy of a login and the user's own file in step.

Renewing a login often ends its old tokens. So new tokens must reach the user's file, and from there every
other sandbox. Nothing else goes back: some tools run commands that their login file names.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from taskyard.core.limits import MIB
from taskyard.runtime_agent.system import beneath
from taskyard.runtime_agent.system.account import Account

LARGEST_FILE = 16 * MIB
_RENEWED_FIELD = re.compile(r"(access|refresh)(_?token)?|id_?token|last_refresh|.*expir.*", re.IGNORECASE)
_TOKEN_OR_TIME = re.compile(r"[\w.~+/:-]{1,16384}={0,2}", re.ASCII)


def open_users_file(path: Path, account: Account, to_change: bool = False) -> BinaryIO:
    """Open a file of the user's real home. A runtime that is root opens only what that user could."""
    descriptor = os.open(path, (os.O_RDWR if to_change else os.O_RDONLY) | os.O_NONBLOCK)
    found = os.fstat(descriptor)
    is_public = found.st_mode & 0o004 and not to_change
    if account.other and found.st_uid != account.other.pw_uid and not is_public:
        os.close(descriptor)
        raise PermissionError(f"{path} is not a file of the tool's user")
    return os.fdopen(descriptor, "r+b" if to_change else "rb")


class Login:
    """One login file of the user's, and its copy in a private home."""

    def __init__(self, original: Path, copy: Path, home: Path, account: Account) -> None:
        self._original = original
        self._copy = copy
        self._home = home
        self._account = account
        self._agreed: bytes | None = None  # the user's file, when the two were last in step

    def sync(self) -> None:
        """Pass on whichever has changed. If both have, the user's file wins."""
        # A file may be missing or half written just now. The next call sees it whole.
        with suppress(OSError, ValueError, RecursionError):
            with open_users_file(self._original, self._account) as file:
                text = file.read(LARGEST_FILE)
            login = json.loads(text)
            if text != self._agreed:
                with beneath.create_file(self._home, self._copy, self._account) as file:
                    file.write(text)
                self._agreed = text
                return
            with beneath.open_file(self._home, self._copy) as file:
                renewed = _renewed(login, json.loads(file.read(LARGEST_FILE)))
            if renewed != login:
                text = json.dumps(renewed, indent=2).encode()
                # It is written in place, so that a link to it and its mode stay as the user made them.
                with open_users_file(self._original, self._account, to_change=True) as file:
                    file.write(text)
                    file.truncate()
                self._agreed = text

    def remove_copy(self) -> None:
        """Leave no token behind in the private home."""
        with suppress(OSError):
            beneath.remove_file(self._home, self._copy)


def _renewed(old: Any, new: Any, name: str = "") -> Any:
    """`old`, with the tokens and times that `new` has in the same places."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _renewed(value, new.get(key), key) for key, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_renewed(*pair) for pair in zip(old, new, strict=True)]
    if isinstance(old, str):
        fits = isinstance(new, str) and _TOKEN_OR_TIME.fullmatch(new)
    else:
        fits = type(old) in (int, float) and type(new) in (int, float) and 0 <= new < 2**63
    return new if fits and _RENEWED_FIELD.fullmatch(name) else old
