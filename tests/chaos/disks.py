"""File systems in memory that can be filled up. Mounting them takes root."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

_ROOMY = "8g"  # Memory is taken only for what is stored.
_OWN_MOUNTS = "CHAOS_HAS_OWN_MOUNTS"


def can_mount():
    return _OWN_MOUNTS in os.environ


def enter_own_mount_namespace():
    """As root, start this program again where its mounts are its own, and so vanish with it."""
    if sys.platform == "linux" and os.geteuid() == 0 and not can_mount():
        os.execvpe("unshare", ["unshare", "--mount", *sys.orig_argv], os.environ | {_OWN_MOUNTS: "1"})


@contextmanager
def mounted(folder):
    """Make the folder a file system of its own, where that is possible."""
    folder.mkdir(parents=True, exist_ok=True)
    if can_mount():
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_ROOMY},mode=755", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        if can_mount():
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(folder):
    """Leave no free byte on a mounted folder during the block."""
    assert os.path.ismount(folder), f"{folder} is no file system of this run"
    _resize(folder, shutil.disk_usage(folder).used + 64 * 2**20)
    ballast = folder / "ballast"
    try:
        with ballast.open("wb", buffering=0) as file:
            for size in (2**20, 2**12):
                _write_until_full(file, bytes(size))
        yield
    finally:
        _resize(folder, _ROOMY)
        ballast.unlink()


def _write_until_full(file, block):
    try:
        while True:
            file.write(block)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise


def _resize(folder, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)
