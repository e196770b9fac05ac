"""The user's own repositories."""

import os
import socket
import subprocess
from pathlib import Path
from typing import IO

from taskyard.cli import terminal
from taskyard.cli.flags import Flag
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.core.placement import Place
from taskyard.core.text import headline
from taskyard.rpc.machine_id import machine_id
from taskyard.v1.repository_pb2 import Repository, RepositoryRef


def git(folder: Path, *arguments: str, **variables: str) -> "subprocess.CompletedProcess[str]":
    """Run git in a folder, with these variables added to the user's own."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=os.environ | variables, check=False
        )
    except FileNotFoundError as error:
        raise FailedPrecondition("This needs git; install it.") from error


def must(folder: Path, advice: str, *arguments: str, **variables: str) -> str:
    """What a git command prints. If it fails, the error has git's words and then the advice."""
    if (done := git(folder, *arguments, **variables)).returncode:
        raise FailedPrecondition(
            f"git {arguments[0]} failed ({headline(done.stderr, 300).rstrip(':')}); {advice}."
        )
    return done.stdout.removesuffix("\n")


def pipe(
    folder: Path, *arguments: str, stdin: bytes = b"", output: IO[bytes] | None = None, **variables: str
) -> bytes:
    """Like `must`, for commands that read or print bytes. With `output`, they are printed to that file."""
    done = subprocess.run(
        ["git", "--no-optional-locks", "-C", str(folder), *arguments],
        input=stdin,
        stdout=output or subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | variables,
        check=False,
    )
    if done.returncode:
        raise FailedPrecondition(
            f"git {arguments[0]} failed: {headline(done.stderr.decode(errors='replace'), 300)}"
        )
    return done.stdout or b""


def repository_root(folder: Path) -> Path:
    """The top of the repository that a folder is in."""
    # A bare repository has no top level, so its git folder stands for it.
    for question in ("--show-toplevel", "--absolute-git-dir"):
        if (answer := git(folder, "rev-parse", question)).returncode == 0:
            return Path(answer.stdout.removesuffix("\n"))
    raise InvalidArgument(
        f"{folder.absolute()} is not a git repository of yours; run `git init` there, or name another."
    )


def is_here(place: Repository | RepositoryRef) -> bool:
    """Whether a repository is a path on this machine."""
    is_mine = not place.host or Place(place.host, place.machine_id).is_on(socket.gethostname(), machine_id())
    return place.url.startswith("/") and is_mine


def reference(typed: str) -> dict[str, str]:
    """The fields of a repository that was typed as a registered name, a URL or a path."""
    registered = typed not in (".", "..", "~") and "/" not in typed and ":" not in typed
    return {"name": typed} if registered else _place(typed)


def locate(typed: str) -> dict[str, str]:
    """The fields of a repository that was typed as a URL or a path. Warns of uncommitted changes."""
    return _with_warning(_place(typed))


def _place(typed: str) -> dict[str, str]:
    if ":" in typed.partition("/")[0]:
        return {"url": typed, "host": "", "machine_id": ""}
    root = repository_root(Path(typed).expanduser())
    return {"url": str(root), "host": socket.gethostname(), "machine_id": machine_id()}


def _with_warning(fields: dict[str, str]) -> dict[str, str]:
    if fields.get("host") and git(Path(fields["url"]), "status", "--porcelain").stdout:
        terminal.warn(
            f"{fields['url']} has uncommitted changes, which agents do not see "
            "unless `run` is given --include-uncommitted."
        )
    return fields


REPOSITORIES = Flag(
    "--repo PATH|URL|NAME",
    "repositories",
    "Where to work; repeat it for several. A bare word names a registered repository.",
    expand=lambda typed: {"repositories": [_with_warning(reference(each)) for each in typed]},
)
