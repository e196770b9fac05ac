"""`copy_files`: giving a checkout the ignored files that the runtime's owner supplies, such as `.env`."""

import hashlib
import itertools
import re
from pathlib import Path

from taskyard.core import limits
from taskyard.core.text import format_size
from taskyard.runtime_agent.files import listed_paths
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import FilesError
from taskyard.runtime_agent.files.line_folder import LineFolder
from taskyard.runtime_agent.system import beneath
from taskyard.runtime_agent.system.account import Account
from taskyard.v1.repository_pb2 import Repository

_SETTING = "copy_files"
_ASSIGNMENT = re.compile(r"""([\w.-]{1,100})["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(\S*))""")
_NAMES_A_SECRET = re.compile("key|token|secret|pass", re.I)
# Masking shorter values, such as `true` or `development`, would garble the log and hide nothing.
_SHORTEST_VALUE = 16
_SHORTEST_NAMED_SECRET = 6


def supply_folder(top: Path, url: str) -> Path:
    """The folder under `top` for one repository's files, such as `github.com/example/shop`.

    It follows from the URL and not from the name, so that no other repository can be given the files.
    """
    place = re.sub(r"^(\w+://)?([^/]*@)?", "", url).rstrip("/").removesuffix(".git")
    parts = [part for part in re.split("[/:]", place) if part not in ("", ".", "..")]
    return top.joinpath(*(["local"] if place.startswith("/") else []), *parts)


async def copy(
    context: FilesContext, line: LineFolder, repository: Repository, checkout: Checkout, top: Path
) -> list[bytes]:
    """Copy the repository's files from under `top` or from the user's clone, and return their contents."""
    own_clone = context.clones.of(repository.url).own_clone
    sources = [supply_folder(top, repository.url), *([own_clone] if own_clone else [])]
    contents = {
        listed_paths.within(checkout.path, path, _SETTING): await _read(context, sources, path)
        for path in repository.copy_files
    }
    for path, submodule in itertools.product(contents, checkout.state.submodules):
        # Taking a file out of a submodule's commits would leave its parent pointing at the old ones.
        if path.startswith(f"{submodule}/"):
            raise FilesError(
                f"{_SETTING}: {path} lies in the submodule {submodule}, where it could get committed."
            )
    await listed_paths.refuse_tracked(checkout, contents, _SETTING)
    await listed_paths.ignore(checkout, contents)
    # The paths are on record before the files exist, so that not even a crash can let one be committed.
    checkout.state.copied = dict.fromkeys(contents, "") | checkout.state.copied
    line.save()
    for path, content in contents.items():
        # A copy is replaced only when its source changes, because the set-up command may have added to it.
        digest = hashlib.sha256(content).hexdigest()
        if checkout.state.copied.get(path) != digest or not (checkout.path / path).is_file():
            with beneath.create_file(
                checkout.top, checkout.path / path, Account(checkout.git.runner.user)
            ) as file:
                file.write(content)
            checkout.state.copied[path] = digest
    line.save()
    return list(contents.values())


async def _read(context: FilesContext, sources: list[Path], path: str) -> bytes:
    for folder in sources:
        file = folder / listed_paths.within(folder, path, _SETTING)
        if file.is_file():
            # The user's clone is read as its owner, who decides what its links lead to.
            reader = context.as_runtime if folder == sources[0] else context.as_owner(folder)
            content = await reader.run("head", "-c", str(limits.COPIED_FILE_BYTES + 1), file)
            if len(content) > limits.COPIED_FILE_BYTES:
                raise FilesError(
                    f"{_SETTING}: {file} is larger than {format_size(limits.COPIED_FILE_BYTES)}."
                )
            return content
        if file.exists():
            raise FilesError(f"{_SETTING}: {file} is not a file; for a folder, list each of its files.")
    places = " or ".join(str(folder / path) for folder in reversed(sources))
    raise FilesError(f"{_SETTING}: this runtime has no {path}; put it at {places}.")


def to_mask(content: bytes) -> list[str]:
    """A copied file's text, which is masked line by line, and the values that a program might print alone."""
    text = _text(content)
    whole = [text] if len(text.strip()) >= _SHORTEST_NAMED_SECRET else []
    return whole + [
        value
        for name, value in _assignments(text)
        if len(value) >= (_SHORTEST_NAMED_SECRET if _NAMES_A_SECRET.search(name) else _SHORTEST_VALUE)
    ]


def never_to_push(content: bytes) -> dict[str, str]:
    """By name, the values in a copied file that are surely secrets. Work that holds one is not pushed."""
    assignments = _assignments(_text(content))
    return {
        name: value
        for name, value in assignments
        if _NAMES_A_SECRET.search(name) and len(value) >= _SHORTEST_VALUE
    }


def _text(content: bytes) -> str:
    return "" if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def _assignments(text: str) -> list[tuple[str, str]]:
    """The names and values of lines such as `NAME=value` and `"name": "value"`."""
    return [(name, "".join(spellings)) for name, *spellings in _ASSIGNMENT.findall(text)]
