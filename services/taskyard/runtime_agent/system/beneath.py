"""Reaching files below a trusted folder without following any symbolic link.

A sandboxed tool can plant a link that leads out of its sandbox, also while the runtime is looking. So each
step of a path is opened from the folder before it, and a link at any step is an OSError.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from taskyard.runtime_agent.system.account import Account

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def folder(top: Path, path: Path, create_for: Account | None = None) -> Iterator[int]:
    """Open the folder `path`, which is `top` or lies below it, and yield its descriptor.

    With `create_for`, missing folders are made for that user, in place of links or files if need be.
    """
    if not path.is_relative_to(top) or ".." in path.relative_to(top).parts:
        raise PermissionError(f"{path} is not below {top}")
    current = os.open(top, _FOLDER)
    try:
        for name in path.relative_to(top).parts:
            made = create_for is not None and _make_folder(name, current)
            parent, current = current, os.open(name, _FOLDER, dir_fd=current)
            os.close(parent)
            if made and create_for:
                create_for.give(current)
        yield current
    finally:
        os.close(current)


def open_file(top: Path, path: Path) -> BinaryIO:
    """Open a regular file for reading. A pipe or a device is refused, since reading it could block."""
    with folder(top, path.parent) as parent:
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise PermissionError(f"{path} is not a regular file")
    return os.fdopen(descriptor, "rb")


def create_file(top: Path, path: Path, owner: Account) -> BinaryIO:
    """Make a private file and the folders above it, in place of any file or link of that name."""
    with folder(top, path.parent, create_for=owner) as parent:
        with suppress(FileNotFoundError):
            os.unlink(path.name, dir_fd=parent)
        descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
    owner.give(descriptor)
    return os.fdopen(descriptor, "wb")


def remove_file(top: Path, path: Path) -> None:
    """Remove a file or a link, if it is there."""
    with suppress(FileNotFoundError), folder(top, path.parent) as parent:
        os.unlink(path.name, dir_fd=parent)


def _make_folder(name: str, parent: int) -> bool:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
            return False
        os.unlink(name, dir_fd=parent)
    os.mkdir(name, 0o700, dir_fd=parent)
    return True
