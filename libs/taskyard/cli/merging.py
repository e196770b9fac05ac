"""Merging an issue's work into the base branch of the user's own clone."""

from pathlib import Path

from taskyard.cli.checkout import choose_repository, contains
from taskyard.cli.git import git, must, repository_root
from taskyard.cli.stored_work import fetch_work, has_commit, update_submodules
from taskyard.client import Client
from taskyard.core import branches, dependencies
from taskyard.core.errors import FailedPrecondition
from taskyard.v1.issue_pb2 import ISSUE_STATUS_COMPLETED, Issue, Merge
from taskyard.v1.work_pb2 import RepositoryWork


def merge_work(client: Client, issue: Issue, name: str | None, into: str | None) -> tuple[Merge, bool]:
    """Merge, or leave the clone as it was and say why. Also returns whether the branch had to move."""
    clone = repository_root(Path.cwd())
    repository = choose_repository(issue.work, clone, name)
    commit, base = branches.tip(repository), into or repository.base_branch or _default_branch(clone)
    fetch_work(client, issue.work, repository, clone)
    ref = f"refs/heads/{base}"
    if not has_commit(clone, ref):
        raise FailedPrecondition(f"{clone} has no branch {base!r}; make it, or name another with --into.")
    if is_new := not contains(clone, ref, commit):
        _refuse_unapproved_blockers(issue)
        _merge(clone, issue, commit, base)
        update_submodules(repository, clone)
    head = must(clone, "check the clone with `git fsck`", "rev-parse", "--verify", ref)
    return Merge(repository=repository.name, commit=commit, base_branch=base, base_commit=head), is_new


def _refuse_unapproved_blockers(issue: Issue) -> None:
    """An issue's diff leaves its blockers' work out, so approving the issue does not approve that."""
    if below := [each.number for each in issue.unmerged_blockers if each.status != ISSUE_STATUS_COMPLETED]:
        raise FailedPrecondition(
            f"Issue {issue.number} builds on {dependencies.named(below)}, whose work is not approved and "
            "would be merged with it; review that first."
        )


def has_landed(repository: RepositoryWork) -> bool:
    """Whether a clone at hand shows the work in its base branch, as after a merge by hand or on a forge."""
    clones = [Path.cwd(), *([Path(repository.url)] if repository.url.startswith("/") else [])]
    refs = [f"refs/{place}/{repository.base_branch}" for place in ("heads", "remotes/origin")]
    return any(contains(clone, ref, branches.tip(repository)) for clone in clones for ref in refs)


def _current_branch(clone: Path) -> str:
    return git(clone, "branch", "--show-current").stdout.strip()


def _default_branch(clone: Path) -> str:
    """The branch to merge into when the work does not say where it started, as that of older runtimes."""
    default = git(clone, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").stdout.strip()
    branch = default.removeprefix("origin/") or _current_branch(clone)
    if not branch or branch.startswith("taskyard/"):
        raise FailedPrecondition("It is not known which branch the work started from; name one with --into.")
    return branch


def _merge(clone: Path, issue: Issue, commit: str, base: str) -> None:
    # Undoing a merge that has failed could otherwise undo the user's own changes with it.
    if has_commit(clone, "MERGE_HEAD") or git(clone, "status", "--porcelain", "--untracked-files=no").stdout:
        raise FailedPrecondition(f"{clone} has uncommitted changes; commit or stash them first.")
    was_on = _current_branch(clone)
    back = (
        ["--end-of-options", was_on]
        if was_on
        else ["--detach", git(clone, "rev-parse", "HEAD").stdout.strip()]
    )
    must(clone, f"run this where {base} is checked out", "switch", "--end-of-options", base)
    message = f"Merge issue {issue.number}: {issue.title}"
    try:
        must(
            clone,
            "nothing was merged",
            "merge",
            "--no-edit",
            "--message",
            message,
            "--end-of-options",
            commit,
        )
    except FailedPrecondition as error:
        conflicts = git(clone, "diff", "--name-only", "--diff-filter=U", "-z").stdout.split("\0")[:-1]
        git(clone, "merge", "--abort")
        git(clone, "switch", *back)
        if not conflicts:
            raise
        files = ", ".join(conflicts[:10]) + (f" and {len(conflicts) - 10} more" if conflicts[10:] else "")
        raise FailedPrecondition(
            f"The work conflicts with {base} in {files}, so nothing was merged. "
            f"Resolve that with `git merge {commit[:12]}` on {base}, and then run this again."
        ) from error
