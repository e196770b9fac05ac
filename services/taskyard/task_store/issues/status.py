"""Moving an issue, and filing a new one."""

from sqlalchemy import func, select

from taskyard.core import issues as rules
from taskyard.core import times
from taskyard.task_store import inbox
from taskyard.task_store.autopilots import runs
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import issue_pb2 as pb


def file(tx: Tx, issue: pb.Issue) -> pb.Issue:
    c = tx.issues.c
    highest = tx.issues.rows(select(func.max(c.number)).where(c.workspace_id == issue.workspace_id))[0][0]
    issue.number, issue.status = (highest or 0) + 1, rules.DRAFT
    issue.update_time.CopyFrom(times.timestamp(tx.now))
    return tx.issues.add(issue)


def move(tx: Tx, issue: pb.Issue, status: pb.IssueStatus.ValueType, why: str = "") -> None:
    """`why` is the cause of an error, or of a return to `todo`."""
    if issue.status != status:
        rules.MOVES.check(issue.status, status)
    if issue.status in (rules.REVIEW_PENDING, rules.ERROR) and issue.status != status:
        inbox.dealt_with(tx, subject_id=issue.id)
    was, issue.status, issue.error_message = issue.status, status, why
    issue.update_time.CopyFrom(times.timestamp(tx.now))
    if status != rules.ERROR:
        issue.retry_paused = False
        issue.ClearField("retry_time")
    (tx.issues.updated if was == status else tx.issues.moved)(issue, why)
    runs.issue_moved(tx, issue)


def await_review(tx: Tx, issue: pb.Issue, summary: str) -> None:
    move(tx, issue, rules.REVIEW_PENDING)
    if not tx.comments.first(open_in=issue.id):  # or the inbox already has its question
        title = f"Issue {issue.number} is ready for review: {issue.title}"
        inbox.tell(
            tx, inbox.REVIEW, issue, title=title, message=summary, command=f"issue approve {issue.number}"
        )
