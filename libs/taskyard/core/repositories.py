"""The rules for a repository's settings that can be checked without the repository."""

import re

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline
from taskyard.v1.repository_pb2 import Repository

PATH_SETTINGS = ("copy_files", "sparse", "cache", "cache_inputs")


def tidy_paths(repository: Repository) -> None:
    """Spell each listed path one way, without `./` or a last `/`. Refuse one that leaves the repository.

    Symbolic links can lead outside too. Only a runtime can see those, so it checks the paths again.
    """
    for setting in PATH_SETTINGS:
        paths = getattr(repository, setting)
        if len(paths) > limits.PATHS_PER_SETTING:
            raise InvalidArgument(f"{setting}: list at most {limits.PATHS_PER_SETTING} paths.")
        paths[:] = dict.fromkeys([_tidy(setting, path) for path in paths])
    if repository.cache and not repository.setup:
        raise InvalidArgument("cache: it keeps what `setup` makes, so the repository needs a `setup`.")
    for file in repository.copy_files:
        for folder in repository.cache:
            if f"{file}/".startswith(f"{folder}/"):
                raise InvalidArgument(f"copy_files: {file} lies in {folder}, and would be cached with it.")


def _tidy(setting: str, path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not path.isprintable():
        problem = "has a control character in it"
    elif re.match(r"/|~/", path) or ".." in parts:
        problem = "leads outside the repository; give a path from its root, without `..`"
    elif ".git" in (part.lower() for part in parts):
        problem = "leads into git's own data"
    elif not parts:
        problem = "names no file or folder in the repository"
    else:
        return "/".join(parts)
    raise InvalidArgument(f"{setting}: {headline(path)!r} {problem}.", "BAD_REPOSITORY")
