"""The user that tools run as: the runtime's own, or the one named by `--run-as`."""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taskyard.core.errors import FailedPrecondition, InvalidArgument

_PROBE_SECONDS = 60  # A network file system can hang a look at a path.


@dataclass(frozen=True)
class Account:
    """A user to run programs as. `other` is None for the runtime's own."""

    other: pwd.struct_passwd | None = None

    @classmethod
    def named(cls, name: str) -> "Account":
        """Look up a user by name or ID, and see that we may become it. Empty means our own."""
        if not name:
            return cls()
        try:
            user = pwd.getpwuid(int(name)) if name.isdecimal() else pwd.getpwnam(name)
        except (KeyError, OverflowError):
            raise InvalidArgument(
                f"--run-as names {name!r}, who is no user here; create one first."
            ) from None
        if user.pw_uid == os.geteuid():
            return cls()
        if os.geteuid() != 0:
            raise FailedPrecondition(f"Only root can run tools as {name}; start as root, or drop --run-as.")
        return cls(user)

    @property
    def is_root(self) -> bool:
        """Whether programs would run as root."""
        return (self.other.pw_uid if self.other else os.geteuid()) == 0

    @property
    def spawn_options(self) -> dict[str, Any]:
        """What `subprocess.Popen` needs to start a program as this user."""
        if not (user := self.other):
            return {}
        groups = os.getgrouplist(user.pw_name, user.pw_gid)
        return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}

    def give(self, file: Path | int) -> None:
        """Make this user the owner of a path or an open file."""
        if self.other:
            os.chown(file, self.other.pw_uid, self.other.pw_gid)

    def home(self, spare: Path) -> Path:
        """The tools' HOME. Another user gets the first that it owns of our HOME, its own, and `spare`."""
        if not self.other:
            return Path.home()
        for path in (Path.home(), Path(self.other.pw_dir)):
            if path.is_dir() and path.stat().st_uid == self.other.pw_uid:
                return path
        spare.mkdir(mode=0o700, exist_ok=True)
        self.give(spare)
        return spare

    def can_run(self, path: Path) -> bool:
        """Whether this user may enter the folder, or start the program."""
        probe = ["/bin/sh", "-c", 'test -x "$0"', str(path)]
        try:
            return not subprocess.run(
                probe, env={}, check=False, timeout=_PROBE_SECONDS, **self.spawn_options
            ).returncode
        except subprocess.TimeoutExpired:
            return False
        except PermissionError as error:
            raise FailedPrecondition(
                "This root may not change its user; grant it SETUID, SETGID and CHOWN, or drop --run-as."
            ) from error
