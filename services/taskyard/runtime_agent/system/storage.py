"""Writing so that a crash loses nothing, and telling whether a disk can be written at all."""

import os
import shutil
import tempfile
from pathlib import Path

from taskyard.core.text import format_size


def sync_folder(path: Path) -> None:
    """Make the folder's list of entries survive a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_durably(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Write the file so that after any crash it is whole, or as it was before."""
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def cannot_write(folder: Path, error: OSError) -> str:
    """The sentence for a folder that refused a write."""
    return f"Cannot write to {folder}: {error.strerror}."


def disk_fault(folder: Path, min_free_bytes: int) -> str:
    """Why the folder cannot take work; empty if it can."""
    try:
        if (free := shutil.disk_usage(folder).free) < min_free_bytes:
            sizes = f"{format_size(free)} is free, and {format_size(min_free_bytes)} is needed"
            return f"The disk of {folder} is full: {sizes}; make room."
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"?")
    except OSError as error:
        return cannot_write(folder, error)
    return ""
