"""Which ways of stepping into an issue a page offers. It offers none that the store would refuse."""

from collections.abc import Callable

from taskyard.core import access, branches, issues, takeovers, tasks
from taskyard.v1.issue_pb2 import Branch, Issue
from taskyard.v1.task_pb2 import Task
from taskyard.v1.token_pb2 import GetCallerResponse


def can_be_taken(issue: Issue, task: Task) -> bool:
    """Whether a person could take the issue over from this task."""
    has_ended = issue.status in (issues.COMPLETED, issues.ARCHIVED)
    return _is_in_charge(issue, task) and bool(task.attempts) and not has_ended


def can_rewind_to(issue: Issue, task: Task) -> bool:
    """Whether the issue could go back to where this task ended, and is not there already."""
    has_ended = task.status not in tasks.OPEN and not tasks.is_being_stored(task)
    is_there = issue.work.task_id == task.id and not any(branch.unfinished for branch in issue.branches)
    return (
        _is_in_charge(issue, task)
        and issue.status != issues.ARCHIVED
        and has_ended
        and bool(task.work.checkpoint_id)
        and not is_there
    )


def can_be_released_by(issue: Issue, me: GetCallerResponse) -> bool:
    """Whether this caller may end the issue's takeover without handing any work back."""
    return (
        access.is_admin(me.kind)
        or me.person == issue.takeover.holder.person
        or issue.owner in ("", me.person)
    )


def comparable(issue: Issue) -> list[Branch]:
    """The branches that are each a go at the whole issue, with the result first. A step's are not."""
    found = [branch for branch in issue.branches if not branch.node]
    return sorted(found, key=lambda branch: branch.state != branches.RESULT)[: takeovers.MOST_TRIES]


def _is_in_charge(issue: Issue, task: Task) -> bool:
    return issues.is_assignees(issue, task) and not issue.HasField("takeover")


FILTERS: dict[str, Callable[..., object]] = {
    f.__name__: f for f in (can_be_taken, can_rewind_to, can_be_released_by, comparable, issues.awaits_pick)
}
