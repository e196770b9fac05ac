"""Moving an issue, and filing a new one."""

from sqlalchemy import func, select

from taskyard.core import issues as rules
from taskyard.core import times
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import owners
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.threads import inbox, questions
from taskyard.v1 import issue_pb2 as pb


def file(tx: Tx, issue: pb.Issue) -> pb.Issue:
    """Store a new issue as a draft, with the workspace's next number."""
    c = ISSUES.c
    highest = tx[ISSUES].rows(select(func.max(c.number)).where(c.workspace_id == issue.workspace_id))[0][0]
    issue.number, issue.status = (highest or 0) + 1, rules.DRAFT
    issue.update_time.CopyFrom(times.timestamp(tx.now))
    return tx[ISSUES].add(issue)


def move(tx: Tx, issue: pb.Issue, status: pb.IssueStatus.ValueType, why: str = "") -> None:
    """Give an issue a status. `why` is the cause of an error, or of a return to `todo`."""
    if issue.status != status:
        rules.MOVES.check(issue.status, status)
    if issue.status in (rules.REVIEW_PENDING, rules.ERROR) and issue.status != status:
        inbox.dealt_with(tx, subject_id=issue.id)
    if issue.status == rules.COMPLETED and not issue.HasField("approval") and not issue.workflow:
        issue.approval.commit = issue.work.commit  # Release 0.1.0 kept no record of approvals.
    if status not in (rules.APPROVED, rules.COMPLETED, rules.IN_PROGRESS, rules.ARCHIVED):
        issue.ClearField("approval")
    if status == rules.ARCHIVED != issue.status:
        issue.archived_from = issue.status
    was, issue.status, issue.error_message = issue.status, status, why
    issue.update_time.CopyFrom(times.timestamp(tx.now))
    if status != rules.ERROR:
        issue.retry_paused = False
        issue.ClearField("retry_time")
    (tx[ISSUES].updated if was == status else tx[ISSUES].moved)(issue, why)
    tx.announce(IssueMoved(issue))


def await_review(tx: Tx, issue: pb.Issue, summary: str) -> None:
    """Move an issue to `review_pending`, and ask for the review in the inbox."""
    move(tx, issue, rules.REVIEW_PENDING)
    if issue.status == rules.REVIEW_PENDING:  # A stacked issue may have gone on at once, to follow a blocker.
        ask_for_review(tx, issue, summary)


def ask_for_review(tx: Tx, issue: pb.Issue, summary: str) -> None:
    """Put an issue's review in the inbox, unless what it really waits for is an answer to its assignee."""
    if not (issue.assignee and questions.still_open(tx, issue.id, issue.assignee)):
        title = f"Issue {issue.number} is ready for review: {issue.title}"
        people = owners.asked_to_review(tx, issue, issue.plan.approvers, issue.plan.exclude_author)
        remedy = Remedy.COMPARE_TRIES if rules.awaits_pick(issue) else Remedy.APPROVE_ISSUE
        inbox.tell(tx, inbox.REVIEW, issue, title=title, message=summary, people=people, remedy=remedy)
