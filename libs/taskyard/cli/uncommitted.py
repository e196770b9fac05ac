"""`--include-uncommitted`: handing an agent the user's working tree as it is."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from taskyard.cli.git import git, is_here, must, reference
from taskyard.client import Client
from taskyard.core.errors import InvalidArgument
from taskyard.v1.repository_pb2 import GetRepositoryRequest, RepositoryRef

_REFS = "refs/taskyard/uncommitted"
_MESSAGE = "Start from uncommitted changes"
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
            ref.start_commit = _commit_of_files(Path(place.url))
    if not any(ref.start_commit for ref in refs):
        raise InvalidArgument(
            "--include-uncommitted needs a clone on this machine; name one, as with --repo ."
        )
    return refs


def _commit_of_files(clone: Path) -> str:
    """A commit of all the files that git does not ignore. The index, branch and files do not change."""
    advice = "commit your changes yourself, and leave out --include-uncommitted"
    if git(clone, "ls-files", "--unmerged").stdout:
        raise InvalidArgument(f"{clone} has unresolved conflicts; resolve them first.")
    head = git(clone, "rev-parse", "--quiet", "--verify", "HEAD").stdout.strip()
    with tempfile.TemporaryDirectory() as folder:
        index, own_index = (
            Path(folder, "index"),
            clone / must(clone, advice, "rev-parse", "--git-path", "index"),
        )
        if own_index.exists():
            shutil.copy2(own_index, index)  # Git relies on the index's time to notice changed files.
        must(clone, advice, "add", "--all", GIT_INDEX_FILE=str(index))
        tree = must(clone, advice, "write-tree", GIT_INDEX_FILE=str(index))
    commit = head
    if not head or tree != must(clone, advice, "rev-parse", "HEAD^{tree}"):
        has_name = git(clone, "var", "GIT_COMMITTER_IDENT").returncode == 0
        parent = ("-p", head) if head else ()
        commit = must(
            clone, advice, "commit-tree", tree, *parent, "-m", _MESSAGE, **({} if has_name else _NAMELESS)
        )
    # The ref lets runtimes fetch the commit, and keeps git from pruning it.
    must(clone, advice, "update-ref", f"{_REFS}/{commit}", commit)
    return commit
