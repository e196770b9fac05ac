"""An issue's statuses, the moves between them, and how an issue follows its assignee's tasks."""

from collections.abc import Sequence
from enum import Enum, auto

from taskyard.core import budgets, tasks
from taskyard.core.errors import Aborted
from taskyard.core.moves import Moves
from taskyard.core.remedies import Remedy
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1 import task_pb2, work_pb2
from taskyard.v1.common_pb2 import Usage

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


class Event(Enum):
    """What a task of an issue's assignee has done."""

    STARTED = auto()  # It has started, or it has completed and another follows it.
    SUCCEEDED = auto()  # It has completed, and no other follows it.
    STOPPED = auto()  # It has failed or was cancelled, and no other follows it.
    CHANGED_NOTHING = auto()  # It has ended, and left the work as a person had approved it.
    # These two are the end of the assignee's last task, if that only answered a mention.
    MENTION_SUCCEEDED = auto()
    MENTION_STOPPED = auto()


# The statuses that an issue passes through after an event. A pair that is missing leaves the issue as it is.
# A task can succeed without having been seen to start: it was given up as lost, or its tool was very quick.
# A mention counts only for an issue that was left under way for its sake.
PATHS: dict[tuple[int, Event], tuple[pb.IssueStatus.ValueType, ...]] = {
    (TODO, Event.STARTED): (IN_PROGRESS,),
    (TODO, Event.SUCCEEDED): (IN_PROGRESS, REVIEW_PENDING),
    (TODO, Event.STOPPED): (TODO,),
    (IN_PROGRESS, Event.SUCCEEDED): (REVIEW_PENDING,),
    (IN_PROGRESS, Event.STOPPED): (TODO,),
    (IN_PROGRESS, Event.CHANGED_NOTHING): (COMPLETED,),
    (IN_PROGRESS, Event.MENTION_SUCCEEDED): (REVIEW_PENDING,),
    (IN_PROGRESS, Event.MENTION_STOPPED): (TODO,),
    (CHANGES_REQUESTED, Event.STARTED): (IN_PROGRESS,),
    (CHANGES_REQUESTED, Event.SUCCEEDED): (IN_PROGRESS, REVIEW_PENDING),
    (CHANGES_REQUESTED, Event.STOPPED): (TODO,),
    (CHANGES_REQUESTED, Event.MENTION_SUCCEEDED): (IN_PROGRESS, REVIEW_PENDING),
    (CHANGES_REQUESTED, Event.MENTION_STOPPED): (TODO,),
    (REVIEW_PENDING, Event.STARTED): (IN_PROGRESS,),
    (REVIEW_PENDING, Event.SUCCEEDED): (IN_PROGRESS, REVIEW_PENDING),
    (COMPLETED, Event.STARTED): (IN_PROGRESS,),
    (COMPLETED, Event.SUCCEEDED): (IN_PROGRESS, REVIEW_PENDING),
}

# The statuses that an issue passes through when its work was merged elsewhere, whatever it was doing.
WAYS_TO_COMPLETED: dict[int, tuple[pb.IssueStatus.ValueType, ...]] = {
    REVIEW_PENDING: (APPROVED, COMPLETED),
    IN_PROGRESS: (COMPLETED,),
    **dict.fromkeys((TODO, CHANGES_REQUESTED, ERROR), (IN_PROGRESS, COMPLETED)),
}

WAS_ARCHIVED = "The issue was archived."

_SHORTEST_COMMIT = 7


def is_assignees(issue: pb.Issue, task: task_pb2.Task) -> bool:
    """Whether a task is done by the issue's assignee."""
    return task.agent == issue.assignee


def awaits_pick(issue: pb.Issue) -> bool:
    """Whether several agents try the issue, and none of them has been picked yet."""
    return bool(issue.tries) and not issue.assignee


def is_a_try(issue: pb.Issue, task: task_pb2.Task) -> bool:
    """Whether a task is done by one of the agents among which a person has yet to pick."""
    return awaits_pick(issue) and task.agent in issue.tries


def was_passed_over(issue: pb.Issue, task: task_pb2.Task) -> bool:
    """Whether a task is done by an agent that tried the issue, which has since gone to another."""
    return task.agent in issue.tries and issue.assignee not in ("", task.agent)


def drives(issue: pb.Issue, task: task_pb2.Task) -> bool:
    """Whether the issue's status follows this task. A mention leaves it alone."""
    return is_assignees(issue, task) and task.source != task_pb2.TASK_SOURCE_MENTION


def event_of(issue: pb.Issue, ended: task_pb2.Task, others: Sequence[task_pb2.Task]) -> Event | None:
    """What the end of a task means for its issue, given the other unfinished tasks of the same agent."""
    succeeded = ended.status == tasks.COMPLETED
    if is_assignees(issue, ended) and not others and _is_as_approved(issue, ended):
        return Event.CHANGED_NOTHING
    if drives(issue, ended) and succeeded:
        return Event.STARTED if any(drives(issue, other) for other in others) else Event.SUCCEEDED
    if others or not is_assignees(issue, ended):
        return None
    if drives(issue, ended):
        return Event.STOPPED
    return Event.MENTION_SUCCEEDED if succeeded else Event.MENTION_STOPPED


def _is_as_approved(issue: pb.Issue, ended: task_pb2.Task) -> bool:
    same = issue.work.commit == issue.approval.commit or not adds_to_base(issue.work)
    return issue.HasField("approval") and same and not adds_to_start(ended.work)


def adds_to_start(work: work_pb2.Work) -> bool:
    """Whether the task that left this work changed anything itself."""
    return any(repo.snapshot_commit or repo.head_commit != repo.start_commit for repo in work.repositories)


def adds_to_base(work: work_pb2.Work) -> bool:
    """Whether this work holds anything that its repositories' base commits do not."""
    return any(repo.snapshot_commit or repo.head_commit != repo.base_commit for repo in work.repositories)


def takes_work(issue: pb.Issue, ended: task_pb2.Task, *, has_check: bool, is_unfinished: bool) -> bool:
    """Whether the files of a task outside any workflow become the issue's work.

    `is_unfinished` says that the issue's present work is that of a task which did not complete.
    """
    if issue.workflow or awaits_pick(issue) or not ended.HasField("work") or ended.status == tasks.CANCELLED:
        return False
    if was_passed_over(issue, ended):
        return False
    builds_on = issue.work.task_id in ended.input_task_ids
    if drives(issue, ended) or (ended.taken_task_id and ended.status == tasks.COMPLETED):
        # A task that changes nothing itself can still finish, merge in or push what others changed.
        differs = ended.work.commit != issue.work.commit or _pushed(ended.work) > _pushed(issue.work)
        # After a hand-back, only a runtime can take the blockers' work out of the diff again.
        differs = differs or left_out_issues(ended.work) != left_out_issues(issue.work)
        brings_more = adds_to_base(ended.work) and (is_unfinished or differs)
        return not issue.HasField("work") or adds_to_start(ended.work) or (builds_on and brings_more)
    if has_check and not is_assignees(issue, ended):  # Only the assignee's tasks run the check.
        return False
    if not issue.HasField("work"):
        return True
    # A mention's work must build on what is there, and cannot replace what a person has approved.
    succeeded = ended.status == tasks.COMPLETED
    return succeeded and builds_on and adds_to_start(ended.work) and issue.status != COMPLETED


def _pushed(work: work_pb2.Work) -> int:
    return sum(repo.pushed for repo in work.repositories)


def left_out_issues(work: work_pb2.Work) -> set[int]:
    """The numbers of the blockers whose work these files hold, but their diff leaves out."""
    return {number for repo in work.repositories for number in repo.left_out_issues}


def spent(issue: pb.Issue) -> tuple[Usage, int]:
    """The usage and the number of started tasks that count against an issue's caps."""
    return budgets.total([issue.usage, issue.caused_usage]), issue.started_tasks + issue.caused_tasks


def reached_cap(issue: pb.Issue, *, counting_tasks: bool = True) -> str:
    """The issue's cap that has been reached, in words; empty if none has."""
    if not budgets.is_set(issue.budget):
        return ""
    usage, started = spent(issue)
    return budgets.reached(issue.budget, usage, started if counting_tasks else 0)


def raise_reached_caps(issue: pb.Issue) -> None:
    """Raise each of an issue's caps that has been reached to twice what has been spent."""
    usage, started = spent(issue)
    for cap, used in (("tokens", budgets.tokens(usage)), ("cost_usd", usage.cost_usd), ("tasks", started)):
        if 0 < getattr(issue.budget, cap) <= used:
            setattr(issue.budget, cap, 2 * used)


def way_on(issue: pb.Issue, stopped: task_pb2.Task | None = None) -> Remedy:
    """What to advise for an issue that has stopped, or for one of its tasks that has."""
    if reached_cap(issue):
        return Remedy.CONTINUE_OVER_CAP
    if stopped:
        return Remedy.CONTINUE_ISSUE if is_assignees(issue, stopped) else Remedy.CONTINUE_TASK
    return Remedy.RESUME_ISSUE if issue.workflow else Remedy.CONTINUE_ISSUE


def check_covers(reviewed: str, current: str) -> None:
    """Refuse a verdict that names another commit than the current one."""
    if reviewed and not (len(reviewed) >= _SHORTEST_COMMIT and current.startswith(reviewed.lower())):
        raise Aborted(
            f"The verdict is for commit {reviewed[:12]}, but the work is at {current[:12] or 'no commit'}; "
            "review that.",
            "STALE_COMMIT",
        )
