"""Reads a skill from a folder on this machine."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from taskyard.core import limits, skills
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import format_size, headline
from taskyard.v1.skill_pb2 import Skill

# Git, Python and file managers leave these behind. They are no part of a skill.
_LITTER = (".git", "__pycache__", ".DS_Store")


def is_skill(folder: Path) -> bool:
    """Whether this is a folder that has a skill's main file."""
    try:  # From Python 3.14 on, `is_dir` would hide why a folder cannot be read.
        return any(is_main_file(path) for path in folder.iterdir())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False


def is_main_file(path: Path) -> bool:
    """Whether the path names a `SKILL.md`, in any letter case."""
    return path.name.lower() == skills.MAIN_FILE.lower()


def read_skill(folder: str | os.PathLike[str]) -> Skill:
    """The checked skill in a folder, named as its `SKILL.md` says. An InvalidArgument names the folder."""
    top = Path(folder).parent if is_main_file(Path(folder)) else Path(folder)
    try:
        skill = _read(top)
        skill.name = skills.front_matter(skill)["name"]
        skills.prepare(skill)
    except InvalidArgument as error:
        raise InvalidArgument(f"Skill folder {top}: {error.message}", error.reason) from error
    return skill


def _read(top: Path) -> Skill:
    if not is_skill(top):
        raise skills.refusal(f"it is not a folder with a {skills.MAIN_FILE}.")
    skill, room = Skill(), limits.RECORD_BYTES
    for path in _files(top, top.resolve()):
        name, found = path.relative_to(top).as_posix(), path.stat()
        room -= found.st_size
        if room < 0 or len(skill.files) == limits.SKILL_FILES:
            most = f"{format_size(limits.RECORD_BYTES)} or {limits.SKILL_FILES:,} files"
            raise InvalidArgument(f"with {name!r} it passes the limit of {most}.", "TOO_LARGE")
        if not name.isprintable():
            raise skills.refusal(f"the name {name!r} is not plain text; rename the file.")
        skill.files.add(path=name, data=path.read_bytes(), executable=bool(found.st_mode & stat.S_IXUSR))
    return skill


def _files(folder: Path, top: Path) -> Iterator[Path]:
    """The files under a folder. A link to another file of the skill counts as a copy of that file."""
    for path in sorted(each for each in folder.iterdir() if each.name not in _LITTER):
        if not Path(os.path.realpath(path)).is_relative_to(top):
            raise skills.refusal(f"the link {path.name!r} leaves the skill's folder; put a copy there.")
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            if len(name := str(path.resolve().relative_to(top))) > skills.PATH_BYTES:
                raise skills.refusal(f"the path {headline(name)!r} is longer than {skills.PATH_BYTES} bytes.")
            yield from _files(path, top)
        else:
            raise skills.refusal(f"{path.name!r} is not a file, a folder or a link to a file.")
