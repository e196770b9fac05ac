"""The people around an issue: its owner, its followers, and those who may pass its gates."""

from collections.abc import Sequence

from taskyard.core import access
from taskyard.core import people as rules
from taskyard.core.errors import FailedPrecondition, PermissionDenied
from taskyard.task_store.access import people
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.issues.work import IssueThread
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import addressing, waking
from taskyard.task_store.threads.tables import INBOX
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1.comment_pb2 import COMMENT_KIND_NOTE


def check_names(tx: Tx, issue: pb.Issue) -> None:
    """Refuse an owner or a follower who does not exist, and spell their names as they do."""

    def stored_name(typed: str) -> str:
        return people.CATALOG.find(tx, issue.workspace_id, typed).name

    issue.owner = issue.owner and stored_name(issue.owner)
    issue.followers[:] = dict.fromkeys(map(stored_name, issue.followers))


def hand_over(tx: Tx, before: pb.Issue, issue: pb.Issue) -> None:
    """Give an issue's unread items and unfinished tasks to those who answer for it now."""
    was, now = addressing.responsible_for(tx, before), addressing.responsible_for(tx, issue)
    for item in tx[INBOX].by(issue_id=issue.id) if was != now else ():
        if not item.read and not item.names_its_people:
            addressing.readdress(tx, item, now)
    for task in open_tasks(tx, issue_id=issue.id) if issue.owner != before.owner else ():
        task.person = issue.owner
        tx[TASKS].updated(task)


@rpc
def follow_issue(tx: Tx, caller: Caller, request: pb.FollowIssueRequest) -> pb.FollowIssueResponse:
    """Add the caller to an issue's followers, or take them off."""
    issue = find_issue(tx, caller.workspace_id, request.issue)
    if not caller.person:
        raise FailedPrecondition(
            "This token is nobody's, so it has no inbox of its own; sign in as a person."
        )
    before = pb.Issue.FromString(issue.SerializeToString())
    others = [name for name in issue.followers if name != caller.person]
    issue.followers[:] = others if request.stop else [*others, caller.person]
    tx[ISSUES].updated(issue)
    hand_over(tx, before, issue)
    return pb.FollowIssueResponse(issue=issue)


def _reviewers(tx: Tx, issue: pb.Issue, named: Sequence[str], exclude_author: bool) -> list[str]:
    able = people.who_can_act(tx, issue.workspace_id, named or None)
    return [name for name in able if not (exclude_author and name == issue.author.person)]


def asked_to_review(tx: Tx, issue: pb.Issue, named: Sequence[str], exclude_author: bool) -> list[str] | None:
    """Whose inbox a gate with these rules goes to; None if it has no rules, so the owner's will do."""
    if not named and not exclude_author:
        return None
    allowed = _reviewers(tx, issue, named, exclude_author)
    if not named and issue.owner in allowed:
        return [name for name in addressing.responsible_for(tx, issue) if name in allowed]
    return allowed


def why_not_approve(
    tx: Tx, caller: Caller, issue: pb.Issue, named: Sequence[str], exclude_author: bool
) -> str:
    """Why the caller may not pass a gate with these rules; empty if they may."""
    return rules.why_not_approve(
        caller.person,
        access.is_admin(caller.kind),
        _reviewers(tx, issue, named, exclude_author) if named else None,
        issue.author.person if exclude_author else None,
    )


def check_may_approve(
    tx: Tx, caller: Caller, issue: pb.Issue, named: Sequence[str], exclude_author: bool
) -> None:
    """Refuse a caller who may not pass a gate with these rules."""
    if why := why_not_approve(tx, caller, issue, named, exclude_author):
        raise PermissionDenied(why, "NOT_A_REVIEWER")


def note_verdict(tx: Tx, caller: Caller, issue: pb.Issue, sentence: str) -> None:
    """Put a named person's verdict in the issue's thread. It wakes nobody."""
    if caller.person:
        waking.store(tx, IssueThread(issue), caller.author, sentence, COMMENT_KIND_NOTE)
