"""The user's own repositories."""

import socket
import subprocess
from pathlib import Path

from taskyard.cli import terminal
from taskyard.cli.flags import Flag
from taskyard.core.errors import FailedPrecondition, InvalidArgument


def git(folder: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError as error:
        raise FailedPrecondition("This needs git; install it.") from error


def repository_root(folder: Path) -> Path:
    for question in ("--show-toplevel", "--absolute-git-dir"):  # a bare repository has only the second
        if (answer := git(folder, "rev-parse", question)).returncode == 0:
            return Path(answer.stdout.removesuffix("\n"))
    raise InvalidArgument(
        f"{folder.absolute()} is not a git repository of yours; run `git init` there, or name another."
    )


def locate(typed: str) -> dict[str, str]:
    """A URL as it is, or a path as this machine's runtimes will find it."""
    if ":" in typed.partition("/")[0]:
        return {"url": typed, "host": ""}
    root = repository_root(Path(typed).expanduser())
    if git(root, "status", "--porcelain", "--untracked-files=no").stdout:
        terminal.warn(f"{root} has uncommitted changes, which agents do not see.")
    return {"url": str(root), "host": socket.gethostname()}


def _reference(typed: str) -> dict[str, str]:
    registered = typed not in (".", "..", "~") and "/" not in typed and ":" not in typed
    return {"name": typed} if registered else locate(typed)


REPOSITORIES = Flag(
    "--repo PATH|URL|NAME",
    "repositories",
    "Where to work; repeat it for several. A bare word names a registered repository.",
    expand=lambda typed: {"repositories": [_reference(each) for each in typed]},
)
