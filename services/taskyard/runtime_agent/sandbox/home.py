"""The home folder of a sandboxed tool, which holds its sessions and package caches, and none of the user's.

It lasts as long as its line of work. The tool may have left anything in it, so nothing here follows a link.
"""

import asyncio
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskyard.runtime_agent.sandbox import software
from taskyard.runtime_agent.sandbox.logins import LARGEST_FILE, Login, open_users_file
from taskyard.runtime_agent.sandbox.needs import ToolFolder
from taskyard.runtime_agent.system import beneath
from taskyard.runtime_agent.system.account import Account

_SYNC_SECONDS = 0.5


class PrivateHome:
    """A home folder for one agent in one line of work."""

    def __init__(self, path: Path, account: Account) -> None:
        self.path = path
        self.shared: list[Path] = []  # the user's folders that it links to, which the sandbox must show
        self._account = account
        self._logins: list[Login] = []

    def create(self, users_home: Path) -> None:
        """Make the folder if need be, with links to the user's version managers."""
        with suppress(FileExistsError):
            self.path.mkdir(mode=0o700)
        self._account.give(self.path)
        for name in software.IN_HOME:
            if os.path.lexists(users_home / name):
                self._link(self.path / name, users_home / name)

    def bring_in(self, folder: ToolFolder, source: Path) -> None:
        """Give it what the tool needs of the user's folder `source`, in the tool's usual place."""
        target = self.path / folder.default
        for name in _matching(source, folder.settings):
            with suppress(OSError, ValueError):  # the tool then does without, as it would outside
                self._copy(source / name, target / name, folder.only_keys)
        for name in _matching(source, folder.shared):
            self.shared.append(source / name)
            for entry in _matching(source / name, ("[!.]*",)):
                self._link(target / name / entry, source / name / entry)
        for name in _matching(source, folder.logins):
            self._logins.append(login := Login(source / name, target / name, self.path, self._account))
            login.sync()

    async def keep_logins_in_step(self) -> None:
        """Pass renewed logins both ways, until cancelled."""
        while self._logins:
            await asyncio.sleep(_SYNC_SECONDS)
            for login in self._logins:
                login.sync()

    def close(self) -> None:
        """Pass on a login that was renewed at the last moment, and remove the copies."""
        for login in self._logins:
            login.sync()
            login.remove_copy()

    def _copy(self, source: Path, target: Path, only_keys: tuple[str, ...]) -> None:
        with open_users_file(source, self._account) as file:
            text = file.read(LARGEST_FILE)
        if only_keys and isinstance(settings := json.loads(text), dict):
            text = json.dumps({key: settings[key] for key in only_keys if key in settings}).encode()
        with beneath.create_file(self.path, target, self._account) as file:
            file.write(text)

    def _link(self, link: Path, target: Path) -> None:
        with suppress(OSError), beneath.folder(self.path, link.parent, create_for=self._account) as parent:
            os.symlink(target, link.name, dir_fd=parent)


def _matching(folder: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    for pattern in patterns:
        with suppress(OSError):
            yield from (path.relative_to(folder) for path in folder.glob(pattern))
