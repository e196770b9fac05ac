"""An issue's branches: which one people are shown, which are left out, and which have not landed."""

from taskyard.core.errors import FailedPrecondition
from taskyard.core.remedies import Remedy
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1.forge_link_pb2 import PULL_REQUEST_STATE_OPEN, PullRequest
from taskyard.v1.work_pb2 import RepositoryWork, Work

RESULT = pb.BRANCH_STATE_RESULT
STOPPED = pb.BRANCH_STATE_STOPPED
UNDER_WAY = pb.BRANCH_STATE_UNDER_WAY
SEPARATE = pb.BRANCH_STATE_SEPARATE
REPLACED = pb.BRANCH_STATE_REPLACED

_FINISHED = (pb.ISSUE_STATUS_REVIEW_PENDING, pb.ISSUE_STATUS_COMPLETED)


def latest(issue: pb.Issue) -> pb.Branch | None:
    """The branch that an issue's diff and checkout show. A finished issue shows what a verdict covers."""
    preferred = (RESULT, STOPPED) if issue.status in _FINISHED else (STOPPED, RESULT)
    in_order = (*preferred, UNDER_WAY, SEPARATE)
    return next((branch for state in in_order for branch in issue.branches if branch.state == state), None)


def require_latest(issue: pb.Issue) -> pb.Branch:
    """Like `latest`, but an error says why there is none."""
    if branch := latest(issue):
        return branch
    if not issue.branches:
        raise FailedPrecondition("No files have been saved for it yet.", "NO_WORK")
    command = Remedy.SHOW_BRANCH.command(issue=issue.number, task=issue.branches[0].work.task_id[:8])
    raise FailedPrecondition(
        f"Its rerun has saved no files yet. `{command}` shows the earlier work.", "NO_WORK"
    )


def left_out(branches: list[pb.Branch]) -> list[pb.Branch]:
    """Those of the branches whose changes the result lacks, though nobody chose to replace them."""
    return [branch for branch in branches if branch.state not in (RESULT, REPLACED)]


def comparable(issue: pb.Issue) -> list[pb.Branch]:
    """The branches that are each a go at the whole issue, with the result first. A step's are not."""
    return sorted((each for each in issue.branches if not each.node), key=lambda each: each.state != RESULT)


def tip(repository: RepositoryWork) -> str:
    """The commit that holds all of the work in one repository."""
    return repository.snapshot_commit or repository.head_commit


def is_merged(issue: pb.Issue, repository: RepositoryWork) -> bool:
    """Whether the landing of this very commit has been recorded."""
    return any((each.repository, each.commit) == (repository.name, tip(repository)) for each in issue.merges)


def unmerged(issue: pb.Issue) -> list[RepositoryWork]:
    """The issue's work in each repository where it has changes that are not known to have landed."""
    changed = (each for each in issue.work.repositories if each.url and tip(each) != each.base_commit)
    return [each for each in changed if not is_merged(issue, each)]


def open_pull_request(issue: pb.Issue) -> PullRequest | None:
    """The first of the issue's pull requests that is open. Its work is then merged there, and not by hand."""
    return next((each for each in issue.pull_requests if each.state == PULL_REQUEST_STATE_OPEN), None)


def unpublished(work: Work) -> list[RepositoryWork]:
    """The parts of some work that have changes which a runtime could not get from their repository."""
    return [each for each in work.repositories if tip(each) != each.base_commit and not _is_published(each)]


def only_in_store(issue: pb.Issue, work: Work) -> list[RepositoryWork]:
    """The parts of some work of an issue that would be lost with its checkpoint."""
    return [each for each in unpublished(work) if not is_merged(issue, each)]


def _is_published(repository: RepositoryWork) -> bool:
    # A runtime puts the branch in a clone that it reaches by a path, but not in a bare repository.
    in_clone = repository.url.startswith("/") and not repository.url.rstrip("/").endswith(".git")
    return (repository.pushed or in_clone) and not repository.snapshot_commit
