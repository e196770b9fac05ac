"""Putting a checkout's files in an index, all but those that git cannot or must not take."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from taskyard.runtime_agent.files.errors import ProgramFailed, ProgramTimedOut
from taskyard.runtime_agent.files.programs import Git

GITLINK = "160000"  # The mode of an entry that points to a commit of a submodule.

_REFUSED = "git cannot read it, or refuses its name"
_UNREADABLE_FOLDER = re.compile(r"^warning: could not open directory '(.*?)(?:': [^':]*)?$", re.M)


async def stage(git: Git, path: Path, submodules: Mapping[str, str], is_sparse: bool) -> dict[str, str]:
    """Stage the files in `path`, and return why each path that had to be left out was.

    `submodules` gives the commit to record for each submodule, or "" to keep the one that the index has.
    """
    # Git looks into each submodule, and would otherwise refresh the index that the tool is using there.
    git = git.with_environment(GIT_OPTIONAL_LOCKS="0")
    before = await gitlinks(git, submodules)
    await _open_inner_repositories(git, path)
    left_out = await _add_all(git, ("add", "--all", "--sparse") if is_sparse else ("add", "--all"))
    links = {name: submodules[name] or before.get(name) for name in await gitlinks(git, submodules)}
    await record_gitlinks(git, {name: commit for name, commit in links.items() if commit})
    return left_out


async def gitlinks(git: Git, paths: Collection[str], commit: str = "") -> dict[str, str]:
    """The commits that these paths point to, in `commit` or else in the index. Other paths are omitted."""
    if not paths:
        return {}
    listing = ("ls-tree", "-z", commit) if commit else ("ls-files", "-z", "--stage")
    entries = await git.paths("--literal-pathspecs", *listing, "--", *paths)
    found = (re.fullmatch(rf"{GITLINK} (?:commit )?(\w+)(?: 0)?\t(.*)", entry, re.S) for entry in entries)
    return {match[2]: match[1] for match in found if match and match[2] in paths}


async def record_gitlinks(git: Git, commits: Mapping[str, str]) -> None:
    """Have the index point to these commits of submodules, which also resolves conflicts over them."""
    if commits:
        entries = "".join(f"{GITLINK} {commit}\t{path}\0" for path, commit in commits.items())
        await git.run("update-index", "-z", "--index-info", stdin=os.fsencode(entries))


async def leniently(git: Git) -> list[str]:
    """Options for a command that adds no content, so that a filter that refuses a file cannot stop it."""
    names = await git.ask("config", "--name-only", "--get-regexp", r"^filter\..*\.required$")
    return [word for name in names.splitlines() for word in ("-c", f"{name}=false")]


async def _add_all(git: Git, add: Sequence[str]) -> dict[str, str]:
    said = bytearray()
    left_out = {}
    try:
        await git.run(*add, "--ignore-errors", warnings=said.extend)
    except ProgramTimedOut:
        raise
    except ProgramFailed:
        # Git filters a just-changed file whenever it writes the index, until a refresh has noted the change.
        lenient = await leniently(git)
        await git.ask(*lenient, "update-index", "-q", "--refresh", "--force-write-index")
        changed = await git.paths(*lenient, "diff-files", "-z", "--name-only", "--ignore-submodules")
        new = await git.paths("ls-files", "-z", "--others", "--exclude-standard")
        left_out = await _add_each(git, add, sorted({*changed, *new}))
        if not left_out and b"fatal: " in said:  # The cause may lie with no file, so let it show.
            await git.run(*add)
    folders = _UNREADABLE_FOLDER.findall(os.fsdecode(bytes(said)))
    return left_out | dict.fromkeys(folders, "git cannot read this folder")


async def _add_each(git: Git, add: Sequence[str], paths: list[str]) -> dict[str, str]:
    """Add what git takes of these paths. Where one stops git altogether, halve the list to find it."""
    if not paths:
        return {}
    said = bytearray()
    options = ("--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul")
    try:
        listed = os.fsencode("\0".join(paths))
        await git.run("--literal-pathspecs", *add, *options, stdin=listed, warnings=said.extend)
    except ProgramTimedOut:
        raise
    except ProgramFailed as error:
        if len(paths) == 1:
            return {paths[0]: str(error).partition("; ")[0]}
        if b"fatal: " in said:
            middle = len(paths) // 2
            return await _add_each(git, add, paths[:middle]) | await _add_each(git, add, paths[middle:])
        listing = await git.paths(
            *await leniently(git), "ls-files", "-z", "--modified", "--others", "--exclude-standard"
        )
        return dict.fromkeys(set(paths).intersection(listing), _REFUSED)
    return {}


async def _open_inner_repositories(git: Git, path: Path) -> None:
    """Have git add the files of a repository inside this one, and not a commit that no other machine has.

    Git walks into such a folder once the index has an entry below it, and `add` then drops that entry.
    """
    opened: set[str] = set()
    while inner := await _inner_repositories(git, path) - opened:
        nothing = await git.text("hash-object", "-w", "--stdin")
        entries = "".join(f"100644 {nothing}\t{folder}/.taskyard-opener\0" for folder in inner)
        await git.run("update-index", "-z", "--add", "--replace", "--index-info", stdin=os.fsencode(entries))
        opened |= inner


async def _inner_repositories(git: Git, path: Path) -> set[str]:
    """The repositories that are untracked, or were added without being declared as submodules."""
    listing = b"\0" + await git.run("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
    untracked = {os.fsdecode(name) for name in re.findall(rb"\0\? ([^\0]+)/(?=\0)", listing)}
    linked = {os.fsdecode(name) for name in re.findall(rb"\0H 160000 \w+ 0\t([^\0]+)", listing)}
    if linked:
        declared = await git.ask("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
        linked -= {entry.partition("\n")[2] for entry in declared.split("\0")}
    return untracked | {name for name in linked if os.path.lexists(path / name / ".git")}
