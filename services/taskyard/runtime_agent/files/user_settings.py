"""Giving a checkout those of the user's git settings that decide what a commit holds.

They come from the user's own clone, or for a URL from the runtime's user. They are copied into the
checkout's git data, because git there may run as another user or in a sandbox. The tool can read them, so
only the settings that are listed here are copied, and none of them is a credential for a remote.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from taskyard.runtime_agent.files.checkout import DEFAULT_IDENTITY, SETTINGS_FILES, Checkout
from taskyard.runtime_agent.files.clones import Clone
from taskyard.runtime_agent.files.programs import Git, Runner

_COPIED = re.compile(
    r"(user|author|committer)\.(name|email)"
    r"|core\.(autocrlf|eol|filemode|checkroundtripencoding)"
    r"|merge\.(conflictstyle|default|renormalize|renames|directoryrenames|.+\.(driver|recursive))"
    r"|lfs\.fetch(include|exclude)"
    r"|(filter|transcrypt)\..+"
)
_LFS_FILTER = {"clean": "git-lfs clean -- %f", "smudge": "git-lfs smudge -- %f"}
_LFS_FILTER |= {"process": "git-lfs filter-process", "required": "true"}


async def copy_to(checkout: Checkout, clone: Clone) -> None:
    """Bring the checkout's settings, ignore rules and attributes up to date with the user's."""
    settings, owner, git_data = await read(clone.git), clone.git.runner, None
    if (own := clone.in_own_clone) and (git_data := await clone.own_git_data()):
        settings, owner = settings | await read(own), own.runner

    ignore, attributes = (_named_file(clone, owner, settings, name) for name in ("ignore", "attributes"))
    private_ignore = [git_data / "info" / "exclude"] if git_data else []
    private_attributes = [git_data / "info" / "attributes"] if git_data else []
    # The checkout's own `info/exclude` is left to the agent and the set-up command.
    checkout.write_git_file("taskyard/ignore", await _joined(owner, [ignore, *private_ignore]))
    checkout.write_git_file("taskyard/attributes", await _joined(owner, [attributes]))
    checkout.write_git_file("info/attributes", await _joined(owner, private_attributes))

    copied = DEFAULT_IDENTITY | {key: value for key, value in settings.items() if _COPIED.fullmatch(key)}
    for name in filter_names(copied) - {"lfs"}:
        # Git would commit a file as it is if an optional filter failed, and that could be a secret.
        copied[f"filter.{name}.required"] = "true"
        copied.setdefault(f"filter.{name}.smudge", "cat")
    if git_data:
        await _copy_keys(checkout, owner, git_data)
    has_lfs = checkout.git.runner.finds("git-lfs")
    copied |= {f"filter.lfs.{key}": value if has_lfs else "" for key, value in _LFS_FILTER.items()}
    copied["lfs.storage"] = "lfs"
    copied["core.excludesfile"] = str(checkout.git_dir / "taskyard" / "ignore")
    copied["core.attributesfile"] = str(checkout.git_dir / "taskyard" / "attributes")
    write(checkout, "user", copied)
    write(checkout, "filters", {})


async def read(git: Git) -> dict[str, str]:
    """The settings that hold in a repository, with what they include."""
    entries = (entry.partition("\n") for entry in await git.paths("config", "-z", "--list"))
    return {key: value if has_value else "true" for key, has_value, value in entries}


def write(checkout: Checkout, name: str, settings: Mapping[str, str]) -> None:
    """Replace one of the files that the checkout's own `config` includes."""
    text = ""
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        subsection, _, variable = rest.rpartition(".")
        heading = f"{section} {_quoted(subsection)}" if subsection else section
        text += f"[{heading}]\n\t{variable} = {_quoted(value)}\n"
    checkout.write_git_file(SETTINGS_FILES[name], os.fsencode(text))


def filter_names(settings: Mapping[str, str]) -> set[str]:
    """The filters that these settings define a way to commit with."""
    found = (re.fullmatch(r"filter\.(.+)\.(clean|process)", key) for key, value in settings.items() if value)
    return {match[1] for match in found if match}


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def _named_file(clone: Clone, owner: Runner, settings: Mapping[str, str], name: str) -> Path:
    """The user's own file of `ignore` rules or of `attributes`, wherever git would look for it."""
    home = owner.environment.get("HOME", os.devnull)
    usual = f"{owner.environment.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/{name}"
    path = settings.get("core.excludesfile" if name == "ignore" else "core.attributesfile", usual)
    return (clone.own_clone or clone.path) / (home + path[1:] if path.startswith("~/") else path)


async def _joined(owner: Runner, paths: list[Path]) -> bytes:
    """These files' lines in order. They are read as their owner, who decides where their links lead."""
    texts = [await owner.run("cat", path) for path in paths if os.path.isfile(path)]  # noqa: PTH113
    return b"\n".join(text.removeprefix(b"\xef\xbb\xbf") for text in texts)


async def _copy_keys(checkout: Checkout, owner: Runner, git_data: Path) -> None:
    """Copy what the filters of git-crypt and transcrypt expect to find in the git data."""
    for folder in ("git-crypt", "crypt"):
        for path in (git_data / folder).rglob("*"):
            if path.is_file():
                content, can_run = await owner.run("cat", path), bool(path.stat().st_mode & 0o100)
                checkout.write_git_file(str(path.relative_to(git_data)), content, can_run)
