"""Issues that wait for other issues: when a blocker is ready, what a wait says, and what a cycle is."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from taskyard.core import branches, issues
from taskyard.core.placement import Wait
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1.forge_link_pb2 import PULL_REQUEST_STATE_MERGED
from taskyard.v1.issue_pb2 import Issue, IssueRef
from taskyard.v1.task_pb2 import WAIT_REASON_BLOCKED, WAIT_REASON_OPEN_REVIEWS
from taskyard.v1.workspace_pb2 import Workspace

MOST_BLOCKERS = 100
MOST_SUB_ISSUES = 100
DEEPEST_NESTING = 5
HIGHEST_REVIEW_LIMIT = 1000

_NUMBERS_NAMED = 10
_CAUSE_CHARACTERS = 200

T = TypeVar("T")


def ref(issue: Issue) -> IssueRef:
    """An issue in short."""
    return IssueRef(number=issue.number, title=issue.title, status=issue.status)


def named(numbers: Sequence[int], noun: str = "issue") -> str:
    """Some issues for the middle of a sentence: "issue 3", or "issues 3, 4 and 7"."""
    words = [str(number) for number in numbers[:_NUMBERS_NAMED]]
    if rest := len(numbers) - len(words):
        words.append(f"{rest} more")
    return f"{noun}s {', '.join(words[:-1])} and {words[-1]}" if words[1:] else f"{noun} {words[0]}"


def was_completed(issue: Issue) -> bool:
    """Whether an issue is completed. Archiving it afterwards does not undo that."""
    return issues.COMPLETED in (issue.status, issue.archived_from)


def was_dropped(issue: Issue) -> bool:
    """Whether an issue was archived before it was completed, and so never will be."""
    return issue.status == issues.ARCHIVED and not was_completed(issue)


def has_ended(issue: Issue) -> bool:
    """Whether an issue is completed or archived."""
    return issue.status in (issues.COMPLETED, issues.ARCHIVED)


def has_stopped(issue: Issue) -> bool:
    """Whether an issue's work failed or was cancelled, and goes on only if a person says so."""
    is_retried = issue.HasField("retry_time")
    return issue.status in (issues.TODO, issues.ERROR) and bool(issue.error_message) and not is_retried


def awaits_sub_issues(issue: Issue) -> bool:
    """Whether an issue stays in progress until its sub-issues have ended, which wakes its assignee."""
    return bool(issue.assignee and issue.awaited_sub_issues) and issue.status == issues.IN_PROGRESS


def is_unmerged(issue: Issue) -> bool:
    """Whether an issue has changes that may not have landed. Archiving a completed one settles that."""
    return bool(branches.unmerged(issue)) and issue.archived_from != issues.COMPLETED


def was_merged_on_forge(issue: Issue) -> bool:
    """Whether a forge has merged all of an issue's work, so that every runtime finds it in the base branch.

    A merge by `issue merge` may still be only in somebody's clone.
    """
    merged = {each.repository for each in issue.pull_requests if each.state == PULL_REQUEST_STATE_MERGED}
    return (
        bool(issue.merges)
        and not branches.unmerged(issue)
        and all(each.repository in merged for each in issue.merges)
    )


def find_cycle(waits_for: Mapping[T, Iterable[T]]) -> list[T]:
    """A path on which each waits for the next, and which ends where it began; empty if there is none."""
    try:
        graphlib.TopologicalSorter(waits_for).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _stopped(other: Issue, relation: str) -> Wait | None:
    if not has_stopped(other) or other.HasField("takeover"):
        return None
    message = (
        f"{relation} {other.number}, which has stopped: {headline(other.error_message, _CAUSE_CHARACTERS)}"
    )
    action = issues.way_on(other).action(issue=other.number)
    return Wait(WAIT_REASON_BLOCKED, message, needs_person=True, action=action, told=True)


def obstacle(issue: Issue, blocker: Issue) -> Wait | None:
    """The wait for a blocker that will not get ready by itself, with the command that deals with it."""
    if not was_dropped(blocker):
        return _stopped(blocker, "It depends on issue")
    message = f"It depends on issue {blocker.number}, which was archived before it was completed."
    others = ",".join(str(number) for number in issue.after if number != blocker.number)
    action = Remedy.DROP_BLOCKER.action(issue=issue.number, after=others)
    return Wait(WAIT_REASON_BLOCKED, message, needs_person=True, action=action, told=True)


def _persons_turn(issue: Issue) -> str:
    """Why it is a person's turn at an issue that has not stopped, as the end of a sentence; or nothing."""
    if issue.HasField("takeover"):
        return f"is held by {issue.takeover.holder.name}"
    if issue.status == issues.REVIEW_PENDING:
        return "waits for a person" + (" to pick one of its tries" if issues.awaits_pick(issue) else "")
    return "is a draft that nobody works on" if issue.status == issues.DRAFT else ""


def _waiting(message: str, awaited: Sequence[Issue]) -> Wait:
    """A wait for issues that have not stopped. It names the first at which it is a person's turn."""
    if not (idle := next(filter(_persons_turn, awaited), None)):
        return Wait(WAIT_REASON_BLOCKED, message)
    message += f" Issue {idle.number} {_persons_turn(idle)}."
    # A review has an inbox item of its own, and a holder knows. Nothing else tells of a draft.
    return Wait(WAIT_REASON_BLOCKED, message, needs_person=True, told=idle.status != issues.DRAFT)


def blocked(issue: Issue, blockers: Sequence[Issue]) -> Wait:
    """The wait of an issue for these blockers, none of which is ready."""
    if wait := next(filter(None, (obstacle(issue, blocker) for blocker in blockers)), None):
        return wait
    goal = "ready for review" if issue.stack else "completed"
    return _waiting(f"It waits for {named([each.number for each in blockers])} to be {goal}.", blockers)


def split(awaited: Sequence[Issue]) -> Wait:
    """The wait of a parent for these sub-issues."""
    left = [each for each in awaited if not has_ended(each)]
    if wait := next(filter(None, (_stopped(each, "It waits for its sub-issue") for each in left)), None):
        return wait
    which = named([each.number for each in left], "sub-issue") if left else "sub-issues"
    return _waiting(f"It waits for its {which} to be completed.", left)


def parent_at_work(issue: Issue) -> Wait:
    """The wait of a sub-issue for the end of the turn in which its parent was split."""
    message = f"It waits for the agent of issue {issue.parent} to end its turn, and starts from those files."
    return Wait(WAIT_REASON_BLOCKED, message)


def too_many_reviews(workspace: Workspace, waiting: Sequence[int]) -> Wait:
    """The wait of every new issue while these issues, and perhaps more, wait for people."""
    most = workspace.max_open_reviews
    verb = "wait" if waiting[1:] else "waits"
    message = f"No new issue starts while {named(waiting)} {verb} for people: max_open_reviews is {most}."
    higher = 2 * most if 2 * most <= HIGHEST_REVIEW_LIMIT else 0
    action = Remedy.RAISE_REVIEW_LIMIT.action(workspace=workspace.name, amount=higher)
    return Wait(WAIT_REASON_OPEN_REVIEWS, message, needs_person=True, action=action, told=True)
