"""Folders on the runtime's disk, and the names that may become paths."""

import asyncio
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from taskyard.runtime_agent.files.errors import FilesError, ProgramFailed
from taskyard.runtime_agent.files.programs import Runner, User, plain_environment


def is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]{1,128}", name, re.ASCII)) and name.lower() not in (".", "..", ".git")


def child(parent: Path, name: str) -> Path:
    """The entry of that name, for names that came over the wire."""
    if not is_plain(name):
        raise FilesError(f"{name!r} cannot be a folder's name; use letters, digits, '-', '_' and '.'.")
    return parent / name


def make_folder(path: Path, owner: User = None) -> None:
    """Make sure of a real folder, in place of a link or a file if need be."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    if not path.exists():
        path.mkdir()
        if owner:
            os.chown(path, owner.pw_uid, owner.pw_gid, follow_symlinks=False)
        else:
            path.chmod(0o755)  # whatever the umask, the tool's user must get through


async def remove(path: Path) -> None:
    await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
    if path.exists() and os.geteuid():  # some build tools leave read-only folders, which only root can empty
        with suppress(ProgramFailed):
            await Runner(None, plain_environment(None)).run("chmod", "-R", "u+rwX", path)
        await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
