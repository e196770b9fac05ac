"""Has the system run the runtime whenever its user is logged in: by systemd, or on macOS by launchd."""

import os
import plistlib
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskyard.core.errors import FailedPrecondition
from taskyard.core.remedies import Remedy

_UNIT = "taskyard-runtime.service"
_LABEL = "taskyard.runtime"
_STOP_SECONDS = 200  # A drain lets tools finish, packs their work, and uploads it.


@dataclass(frozen=True)
class UserService:
    """A service's file, and the commands that manage it."""

    path: Path
    content: bytes
    probe: list[str]
    start: list[list[str]]
    stop: str

    def check(self) -> None:
        """Raise unless this machine has the service manager, and it answers this user."""
        if not shutil.which(self.probe[0]) or subprocess.run(self.probe, capture_output=True).returncode:
            raise FailedPrecondition(
                f"`{' '.join(self.probe)}` does not work here, so no service can be installed; "
                "leave out --service."
            )

    def install(self) -> None:
        """Write the file, and start the service."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.content)
        for command in self.start:
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise FailedPrecondition(
                    f"This machine has joined, but `{' '.join(command)}` failed: {done.stderr.strip()} "
                    f"Start the runtime with `{Remedy.START_RUNTIME.command()}`."
                )


def for_this_system(argv: Sequence[str], environment: Mapping[str, str], log: Path) -> UserService:
    """The service that runs this command with these variables."""
    return (
        launchd_agent(argv, environment, log) if sys.platform == "darwin" else systemd_unit(argv, environment)
    )


def _quoted(word: str) -> str:
    """One word of a unit file. systemd reads C escapes inside quotes, and `%` as a specifier anywhere."""
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def systemd_unit(argv: Sequence[str], environment: Mapping[str, str]) -> UserService:
    """A unit of the user's own systemd."""
    lines = [
        "[Unit]",
        "Description=Taskyard runtime",
        "",
        "[Service]",
        f"ExecStart={' '.join(_quoted(word).replace('$', '$$') for word in argv)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
        "Restart=on-failure",
        "RestartSec=10",
        "# Only the runtime gets the signal to stop, so that it can drain before its tools are ended.",
        "KillMode=mixed",
        f"TimeoutStopSec={_STOP_SECONDS}",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    systemctl = ["systemctl", "--user"]
    return UserService(
        folder / _UNIT,
        "".join(f"{line}\n" for line in lines).encode(),
        probe=[*systemctl, "show-environment"],
        start=[[*systemctl, "daemon-reload"], [*systemctl, "enable", _UNIT], [*systemctl, "restart", _UNIT]],
        stop=f"systemctl --user disable --now {_UNIT}",
    )


def launchd_agent(argv: Sequence[str], environment: Mapping[str, str], log: Path) -> UserService:
    """An agent of the user's launchd session, whose messages go to `log`."""
    path, domain = Path.home() / "Library" / "LaunchAgents" / f"{_LABEL}.plist", f"gui/{os.getuid()}"
    settings = {
        "Label": _LABEL,
        "ProgramArguments": list(argv),
        "EnvironmentVariables": dict(environment),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": _STOP_SECONDS,
        "StandardErrorPath": str(log),
    }
    return UserService(
        path,
        plistlib.dumps(settings),
        probe=["launchctl", "print", domain],
        start=[["launchctl", "bootstrap", domain, str(path)]],
        stop=f"launchctl bootout {domain}/{_LABEL}",
    )
