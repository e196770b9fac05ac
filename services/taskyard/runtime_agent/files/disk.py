"""Folders on the runtime's disk, and the names that may become paths."""

import asyncio
import os
import re
from pathlib import Path

from taskyard.runtime_agent.files.errors import FilesError
from taskyard.runtime_agent.files.programs import User
from taskyard.runtime_agent.system.removal import remove_tree


def is_plain(name: str) -> bool:
    """Whether a name is safe as one step of a path."""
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
            path.chmod(0o755)  # Whatever the umask, the tool's user must get through.


async def remove(path: Path) -> None:
    """Remove the folder and all in it, as far as that is possible, without holding up the event loop."""
    await asyncio.to_thread(remove_tree, path)
