"""An issue's statuses, and the one table of moves between them."""

from taskyard.core.errors import Aborted
from taskyard.core.moves import Moves
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1 import task_pb2, work_pb2

DRAFT = pb.ISSUE_STATUS_DRAFT
TODO = pb.ISSUE_STATUS_TODO
PLANNED = pb.ISSUE_STATUS_PLANNED
IN_PROGRESS = pb.ISSUE_STATUS_IN_PROGRESS
REVIEW_PENDING = pb.ISSUE_STATUS_REVIEW_PENDING
CHANGES_REQUESTED = pb.ISSUE_STATUS_CHANGES_REQUESTED
APPROVED = pb.ISSUE_STATUS_APPROVED
COMPLETED = pb.ISSUE_STATUS_COMPLETED
ERROR = pb.ISSUE_STATUS_ERROR
ARCHIVED = pb.ISSUE_STATUS_ARCHIVED

MOVES = Moves(
    "issue",
    pb.IssueStatus.DESCRIPTOR,
    {
        DRAFT: {TODO, PLANNED, ERROR, ARCHIVED},
        TODO: {IN_PROGRESS, DRAFT, ARCHIVED},
        PLANNED: {IN_PROGRESS},
        IN_PROGRESS: {REVIEW_PENDING, COMPLETED, CHANGES_REQUESTED, TODO, ERROR, ARCHIVED},
        REVIEW_PENDING: {APPROVED, CHANGES_REQUESTED, IN_PROGRESS, TODO, ARCHIVED},
        CHANGES_REQUESTED: {IN_PROGRESS, PLANNED, TODO, ARCHIVED},
        APPROVED: {COMPLETED},
        COMPLETED: {TODO, IN_PROGRESS, ARCHIVED},
        ERROR: {IN_PROGRESS, PLANNED, DRAFT, TODO, ARCHIVED},
        ARCHIVED: set(),
    },
)

WAS_ARCHIVED = "The issue was archived."

_SHORTEST_COMMIT = 7


def is_assignees(issue: pb.Issue, task: task_pb2.Task) -> bool:
    return task.agent == issue.assignee


def drives(issue: pb.Issue, task: task_pb2.Task) -> bool:
    """Whether the issue's status follows this task. A mention leaves it alone."""
    return is_assignees(issue, task) and task.source != task_pb2.TASK_SOURCE_MENTION


def adds_to_start(work: work_pb2.Work) -> bool:
    """Whether its task changed anything itself."""
    return any(repo.snapshot_commit or repo.head_commit != repo.start_commit for repo in work.repositories)


def adds_to_base(work: work_pb2.Work) -> bool:
    """Whether it holds anything that the repositories do not."""
    return any(repo.snapshot_commit or repo.head_commit != repo.base_commit for repo in work.repositories)


def takes_work(issue: pb.Issue, task: task_pb2.Task) -> bool:
    """Whether the files of a task outside any workflow become the issue's latest work."""
    if issue.workflow or not task.HasField("work"):
        return False
    if not issue.HasField("work"):
        return True
    # Another agent's must build on what is there, and cannot replace what a person has approved.
    builds_on = issue.work.task_id in task.input_task_ids and issue.status != COMPLETED
    return adds_to_start(task.work) and (drives(issue, task) or builds_on)


def check_covers(reviewed: str, current: str) -> None:
    """Refuse a verdict that names another commit than the current one."""
    if reviewed and not (len(reviewed) >= _SHORTEST_COMMIT and current.startswith(reviewed.lower())):
        raise Aborted(
            f"The verdict is for commit {reviewed[:12]}, but the work is at {current[:12] or 'no commit'}; "
            "review that.",
            "STALE_COMMIT",
        )
