"""Handing an agent the user's files as they are: for `--include-uncommitted`, and for a hand-back."""

import os
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from taskyard.cli.git import git, is_here, must, pipe, reference
from taskyard.client import Client
from taskyard.core.errors import InvalidArgument
from taskyard.v1.repository_pb2 import GetRepositoryRequest, RepositoryRef

_REFS = "refs/taskyard/uncommitted"
_MESSAGE = "Keep uncommitted changes"
_ADVICE = "commit your changes yourself"
_NAMELESS = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Taskyard"), ("EMAIL", "taskyard@localhost"))
}


def references(client: Client, typed: Sequence[str]) -> list[RepositoryRef]:
    """The repositories that were typed. Each clone on this machine starts from its files as they are."""
    refs = [RepositoryRef(**reference(each)) for each in typed]
    for ref in refs:
        place = (
            ref
            if ref.url
            else client.repositories.GetRepository(GetRepositoryRequest(repository=ref.name)).repository
        )
        if is_here(place) and (Path(place.url) / ".git").exists():
            ref.start_commit = commit = commit_of_files(Path(place.url))
            # The ref lets runtimes fetch the commit, and keeps git from pruning it.
            must(Path(place.url), _ADVICE, "update-ref", f"{_REFS}/{commit}", commit)
    if not any(ref.start_commit for ref in refs):
        raise InvalidArgument(
            "--include-uncommitted needs a clone on this machine; name one, as with --repo ."
        )
    return refs


def untracked_paths(clone: Path) -> list[str]:
    """The files that git neither tracks nor ignores. A repository inside the clone counts as one."""
    listing = pipe(clone, "ls-files", "-z", "--others", "--exclude-standard")
    return [os.fsdecode(path).removesuffix("/") for path in listing.split(b"\0") if path]


def commit_of_files(clone: Path, left_out: Collection[str] = ()) -> str:
    """A commit of all the files that git does not ignore. The index, branch and files do not change.

    It is the head if nothing differs from that. Paths in `left_out` are not added, unless git tracks them.
    """
    if git(clone, "ls-files", "--unmerged").stdout:
        raise InvalidArgument(f"{clone} has unresolved conflicts; resolve them first.")
    head = git(clone, "rev-parse", "--quiet", "--verify", "HEAD").stdout.strip()
    tree = _tree_of_files(clone, left_out)
    if head and tree == must(clone, _ADVICE, "rev-parse", "HEAD^{tree}"):
        return head
    has_name = git(clone, "var", "GIT_COMMITTER_IDENT").returncode == 0
    parent = ("-p", head) if head else ()
    return must(
        clone, _ADVICE, "commit-tree", tree, *parent, "-m", _MESSAGE, **({} if has_name else _NAMELESS)
    )


def _tree_of_files(clone: Path, left_out: Collection[str]) -> str:
    unwanted = {*left_out}.intersection(untracked_paths(clone)) if left_out else set()
    pathspecs = b"\0".join([b".", *(b":(exclude,literal)" + os.fsencode(path) for path in unwanted)])
    with tempfile.TemporaryDirectory() as folder:
        index, own_index = (
            Path(folder, "index"),
            clone / must(clone, _ADVICE, "rev-parse", "--git-path", "index"),
        )
        if own_index.exists():
            shutil.copy2(own_index, index)  # Git relies on the index's time to notice changed files.
        listed = ("--pathspec-from-file=-", "--pathspec-file-nul") if unwanted else ()
        pipe(clone, "add", "--all", *listed, stdin=pathspecs, GIT_INDEX_FILE=str(index))
        return must(clone, _ADVICE, "write-tree", GIT_INDEX_FILE=str(index))
