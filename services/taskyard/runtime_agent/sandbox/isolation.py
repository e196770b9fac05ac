"""The system's means of confining a program: bubblewrap on Linux, and `sandbox-exec` on macOS."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from taskyard.core.text import headline
from taskyard.runtime_agent.sandbox import bubblewrap, seatbelt, software
from taskyard.runtime_agent.sandbox.errors import SandboxError
from taskyard.runtime_agent.sandbox.view import Access, View
from taskyard.runtime_agent.system.account import Account

HAS_NAMESPACES = sys.platform != "darwin"

_MEANS = bubblewrap if HAS_NAMESPACES else seatbelt
_PROOF_SECONDS = 30
_PROOF = "import os, sys; os.access(sys.argv[1], os.R_OK) and sys.exit('it hid nothing')"


@dataclass(frozen=True)
class Isolation:
    """A means of confining that has been seen to work on this machine, for the tools' user."""

    program: str
    python: str  # runs the launcher
    view: View  # what every sandbox shows

    @classmethod
    def prove(
        cls, env: Mapping[str, str], account: Account, home: Path, private: Iterable[Path]
    ) -> "Isolation":
        """Confine a small program, and see that a file is hidden from it. SandboxError holds the remedy."""
        if not (program := shutil.which(_MEANS.PROGRAM, path=env.get("PATH", ""))):
            raise SandboxError(_MEANS.INSTALL)
        shown = [path for path in software.installed(env, home) if can_reach(account, path)]
        view = View().with_paths(Access.READ, [*software.SYSTEM, *shown])
        hidden = [*map(Path, software.SYSTEM_SECRETS), home, *private]
        view = view.with_paths(Access.NONE, [path for path in hidden if can_reach(account, path)])
        isolation = cls(program, _python_for(account), view)
        if complaint := isolation._try_out(account):
            raise SandboxError(_MEANS.remedy(complaint))
        return isolation

    def command(
        self,
        view: View,
        cwd: Path,
        *,
        tmp: Path | None = None,
        ports: Iterable[int] = (),
        socket: Path | None = None,
    ) -> list[str]:
        """The words to put before a program. It has no network but `ports` on loopback, and `socket`."""
        if HAS_NAMESPACES:
            return [self.program, *bubblewrap.arguments(view, cwd, tmp)]
        return [
            self.program,
            *seatbelt.arguments(view.with_paths(Access.WRITE, filter(None, [tmp])), ports, socket),
        ]

    def _try_out(self, account: Account) -> str:
        """Why it does not work; empty if it does."""
        try:
            with tempfile.NamedTemporaryFile(dir="/tmp") as decoy:
                account.give(decoy.fileno())
                done = subprocess.run(
                    [*self.command(self.view, Path("/")), self.python, "-I", "-S", "-c", _PROOF, decoy.name],
                    env={},
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_PROOF_SECONDS,
                    check=False,
                    **account.spawn_options,
                )
        except OSError as error:
            return str(error)
        except subprocess.TimeoutExpired:
            return f"it did not end within {_PROOF_SECONDS} seconds"
        said = headline(done.stderr.decode(errors="replace"), 200).rstrip(".")
        return (said or f"it exited with {done.returncode}") if done.returncode else ""


def can_reach(account: Account, path: Path) -> bool:
    """Whether the tools' user may enter the folders above a path. Bubblewrap fails on one that it may not."""
    if not account.other and not account.is_root:
        return os.access(path, os.F_OK)
    # In a sandbox, root has no more rights over other users' folders than anyone else.
    user = account.other.pw_uid if account.other else 0
    groups = account.spawn_options.get("extra_groups", [os.getegid()])
    try:
        folders = [folder.stat() for folder in path.resolve().parents]
    except OSError:
        return False
    return all(
        each.st_mode
        & (stat.S_IXUSR if each.st_uid == user else stat.S_IXGRP if each.st_gid in groups else stat.S_IXOTH)
        for each in folders
    )


def _python_for(account: Account) -> str:
    """Taskyard's own Python, or the system's if the tools' user cannot reach that."""
    for python in (Path(sys.executable).resolve(), Path("/usr/bin/python3")):
        if python.exists() and can_reach(account, python):
            return str(python)
    raise SandboxError(f"The tools' user may not run {sys.executable}; install Taskyard where it may.")
