"""Bringing an issue's branch from the store into the user's own clone."""

from pathlib import Path

from taskyard.cli.git import git, must, repository_root
from taskyard.cli.stored_work import fetch_work, has_commit, update_submodules
from taskyard.client import Client
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.v1.work_pb2 import RepositoryWork, Work

_KEEP_IGNORED = "--no-overwrite-ignore"  # Git would replace an ignored file of the user's without a word.


def contains(clone: Path, tip: str, commit: str) -> bool:
    """Whether a commit is `tip` or one of its ancestors."""
    return git(clone, "merge-base", "--is-ancestor", "--end-of-options", commit, tip).returncode == 0


def choose_repository(work: Work, clone: Path, name: str | None) -> RepositoryWork:
    """The part of some work that is for this clone: the one named, or else the one whose base it has."""
    found = [each for each in work.repositories if not name or each.name.lower() == name.lower()]
    if len(found) > 1:
        found = [each for each in found if each.base_commit and has_commit(clone, each.base_commit)]
    if len(found) != 1:
        names = ", ".join(each.name for each in work.repositories)
        raise InvalidArgument(f"Say with --repo which repository this is a clone of: {names}.")
    return found[0]


def check_out(
    client: Client, work: Work, name: str | None, branch: str | None, switch: bool, given_before: str = ""
) -> tuple[RepositoryWork, str]:
    """Make or advance the branch, never dropping a commit of the user's. Returns the work and the branch.

    `given_before` is the commit that the clone got last time. A branch that is still at it may be reset.
    """
    clone = repository_root(Path.cwd())
    repository = choose_repository(work, clone, name)
    branch = branch or repository.branch
    if git(clone, "check-ref-format", "--branch", branch).returncode:
        raise InvalidArgument(f"{branch!r} cannot be a branch's name; give another with --branch.")
    commit = fetch_work(client, work, repository, clone)
    tip = git(clone, "rev-parse", "--quiet", "--verify", f"refs/heads/{branch}").stdout.strip()
    if tip not in ("", given_before) and not contains(clone, commit, tip):
        if not contains(clone, tip, commit):
            raise FailedPrecondition(
                f"Your branch {branch} and the work each have commits of their own; run "
                f"`git merge {commit[:12]}` on it, or give another name with --branch."
            )
        commit = tip  # The user has committed on top of the work, so the branch stays where it is.
    if git(clone, "branch", "--show-current").stdout.strip() == branch:
        advice = "commit or stash your changes"
        must(clone, advice, "switch", _KEEP_IGNORED, "--force-create", branch, "--end-of-options", commit)
        update_submodules(repository, clone)
        return repository, branch
    must(clone, "give another name with --branch", "branch", "--force", "--end-of-options", branch, commit)
    if switch:
        advice = f"commit or stash your changes, then `git switch {branch}`"
        must(clone, advice, "switch", _KEEP_IGNORED, branch)
        update_submodules(repository, clone)
    return repository, branch
