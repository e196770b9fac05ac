"""Reads and writes files for the tool's user.

The runtime may be root while the tool is not. The tool can plant links, so these functions touch only what
its user owns, and judge that on the opened file. For a tool in a sandbox they follow no link at all, since
its user owns much that the tool may not see.
"""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from taskyard.checkpoints.layouts import Site
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.system import beneath
from taskyard.runtime_agent.system.account import Account


def site_of(job: Job) -> Site:
    """Where a job's tool runs, with files that are opened as this module does."""
    return Site(job.cwd, job.home, job.env, partial(open_owned, job), partial(create_owned, job))


def open_owned(job: Job, path: Path) -> BinaryIO:
    """Open a regular file that is not a link. PermissionError if it belongs to another user."""
    if job.confined:
        file = beneath.open_file(_top(job, path), path)
    else:
        file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
    found = os.fstat(file.fileno())
    if not stat.S_ISREG(found.st_mode) or found.st_uid != job.scratch.stat().st_uid:
        file.close()
        raise PermissionError(f"{path} is not a file of the tool's user")
    return file


def create_owned(job: Job, path: Path) -> BinaryIO:
    """Make or replace a private file, and any folders above it."""
    owner = job.scratch.stat()
    if job.confined:
        other = None if owner.st_uid == os.geteuid() else pwd.getpwuid(owner.st_uid)
        return beneath.create_file(_top(job, path), path, Account(other))
    with _folder(path.parent, owner) as folder:
        with suppress(FileNotFoundError):
            os.unlink(path.name, dir_fd=folder)
        file = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    if owner.st_uid != os.geteuid():
        os.fchown(file, owner.st_uid, owner.st_gid)
    return os.fdopen(file, "wb")


def hand_over(job: Job, name: str, text: str) -> str:
    """Put text where the tool can read it, and return the path."""
    with create_owned(job, job.scratch / name) as file:
        file.write(text.encode())
    return str(job.scratch / name)


def _top(job: Job, path: Path) -> Path:
    return job.scratch if path.is_relative_to(job.scratch) else job.home


@contextmanager
def _folder(path: Path, owner: os.stat_result) -> Iterator[int]:
    if not path.is_dir():
        with _folder(path.parent, owner) as parent, suppress(FileExistsError):
            os.mkdir(path.name, 0o700, dir_fd=parent)
            if owner.st_uid != os.geteuid():
                os.chown(path.name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if owner.st_uid not in (os.geteuid(), os.fstat(folder).st_uid):
            raise PermissionError(f"{path} is not a folder of the tool's user")
        yield folder
    finally:
        os.close(folder)
