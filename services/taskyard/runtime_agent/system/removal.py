"""Removing a folder whose contents a tool chose: however deep, read-only, or full of links."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

_DEEPEST = 32


def remove_tree(path: Path) -> None:
    """Remove all that can be removed, without following a link. It raises nothing.

    `shutil.rmtree` takes a stack frame and an open file for each level, and so fails about 1,000 deep.
    """
    with contextlib.suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return
        with _entered(str(path), None) as top:
            while _empty(top, top, 0):
                pass
        path.rmdir()


def _empty(folder: int, top: int, depth: int) -> bool:
    """Empty the folder, but move what lies too deep up to `top`. Return whether anything was moved."""
    moved = False
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(OSError):
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.name, dir_fd=folder)
                continue
            with _entered(entry.name, folder) as inner:
                if depth == _DEEPEST:
                    os.rename(entry.name, secrets.token_hex(8), src_dir_fd=folder, dst_dir_fd=top)
                    moved = True
                    continue
                moved |= _empty(inner, top, depth + 1)
            os.rmdir(entry.name, dir_fd=folder)
    return moved


@contextlib.contextmanager
def _entered(name: str, parent: int | None) -> Iterator[int]:
    # Some build tools leave read-only folders. Root can empty those as they are, and must not change a
    # mode by name, since another user could put a link in the folder's place.
    if os.geteuid():
        os.chmod(name, 0o700, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)
