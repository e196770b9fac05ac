"""Rewriting a line's own commits, in order to sign them or to take a file out of them."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import Git

_PERSON = re.compile(r"^(author|committer) (.*?) ?<(.*)> (\d+ [+-]\d+)$", re.M)


@dataclass(frozen=True)
class Commit:
    """The parts of a commit from which git can make it again."""

    id: str
    tree: str
    parents: tuple[str, ...]
    people: dict[str, str]  # The author, the committer and their dates, as git's environment variables.
    message: bytes
    is_signed: bool

    @classmethod
    async def read(cls, git: Git, commit_id: str) -> "Commit":
        """Read the commit with this ID."""
        raw_header, _, message = (await git.run("cat-file", "commit", commit_id)).partition(b"\n\n")
        header = os.fsdecode(raw_header)
        if not (tree := re.match(r"tree (\w+)\n", header)):
            raise ProgramFailed(f"the commit {commit_id[:12]} is damaged")
        people = {
            f"GIT_{role.upper()}_{part}": value
            for role, name, email, date in _PERSON.findall(header)
            for part, value in (("NAME", name or email), ("EMAIL", email), ("DATE", f"@{date}"))
        }
        parents = tuple(re.findall(r"^parent (\w+)$", header, re.M))
        return cls(commit_id, tree[1], parents, people, message, "\ngpgsig" in header)

    async def write(self, git: Git, *options: str) -> str:
        """Make a commit of these parts, and return its ID. Unless it is signed, the ID is always the same."""
        parents = [word for parent in self.parents for word in ("-p", parent)]
        as_them = git.with_environment(**self.people)
        return await as_them.text("commit-tree", *options, *parents, self.tree, stdin=self.message)


async def own_commits(git: Git, tip: str, others: Iterable[str], touching: Iterable[str] = ()) -> list[str]:
    """The commits that lead to `tip` but not to `others` or a remote's branch, parents first.

    With `touching`, only those that change one of these paths are listed.
    """
    order = ("--reverse", "--topo-order", "--full-history", "--ignore-missing")
    span = (tip, "--not", "--remotes", *filter(None, others))
    return (await git.text("--literal-pathspecs", "rev-list", *order, *span, "--", *touching)).split()


async def rewrite(git: Git, commits: list[str], remake: Callable[[Commit, bool], Awaitable[str]]) -> str:
    """Replace each of these commits, parents first, and return what replaces the last. No ref moves.

    `remake` gets a commit with its new parents, and whether those differ from the old ones. It returns the
    ID of the replacement, which may be the commit's own.
    """
    replaced: dict[str, str] = {}
    for commit_id in commits:
        commit = await Commit.read(git, commit_id)
        parents = tuple(replaced.get(parent, parent) for parent in commit.parents)
        replaced[commit_id] = await remake(replace(commit, parents=parents), parents != commit.parents)
    return replaced[commits[-1]]
