"""Holding an issue back until its blockers are ready, and having a stacked one follow their rework."""

from typing import Any

from taskyard.core import branches, issues, prompts
from taskyard.core import dependencies as rules
from taskyard.core.placement import Wait
from taskyard.core.remedies import Remedy
from taskyard.internal.v1.records_pb2 import Dependency
from taskyard.task_store.access import agents
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import foundations, relations, status, work
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.tables import DEPENDENCIES, ISSUES
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.facts import TaskEnded
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import inbox, questions, waking
from taskyard.task_store.threads.facts import QuestionDeleted
from taskyard.v1.inbox_pb2 import INBOX_KIND_BLOCKED
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """Look again at an issue that has moved, and at those that come after it."""
    _refresh_around(tx, fact.issue)


def task_ended(tx: Tx, fact: TaskEnded) -> None:
    """Without having moved, an issue may be at rest again, or have its blockers' work by now."""
    issue = tx[ISSUES].get(fact.task.issue_id)
    if issue and (issue.status == issues.REVIEW_PENDING or issue.waiting_for):
        _refresh_around(tx, issue)


def question_deleted(tx: Tx, fact: QuestionDeleted) -> None:
    """An issue that waited for an answer may now wait for its review."""
    if issue := tx[ISSUES].get(fact.asker.issue_id):
        _refresh_around(tx, issue)


def _refresh_around(tx: Tx, issue: Issue) -> None:
    for each in [*([issue] if issue.after else []), *relations.dependents(tx, issue)]:
        refresh(tx, each)


def refresh(tx: Tx, issue: Issue) -> None:
    """Bring an issue up to date with its blockers: what it waits for, its inbox items, and its files."""
    holding = foundations.held(tx, issue, [issue.work.task_id])
    waiting_for, to_follow = [], []
    for dependency in relations.dependencies_of(tx, issue):
        blocker = tx[ISSUES][dependency.blocker_id]
        is_ready = _is_ready(tx, blocker, stacked=issue.stack)
        # Once an issue has a blocker's work, it goes on with that while the blocker is reworked.
        waits = not is_ready and blocker.id not in holding and not rules.has_ended(issue)
        waiting_for += [blocker.number] if waits else []
        is_told = (waits or rules.was_dropped(blocker)) and issue.status != issues.DRAFT
        _tell(tx, issue, dependency, rules.obstacle(issue, blocker) if is_told else None)
        is_behind = is_ready and issue.stack and foundations.lacks(holding, blocker)
        if not is_behind and dependency.followed_commit:
            dependency.ClearField("followed_commit")
            tx[DEPENDENCIES].save(dependency)
        if is_behind:
            to_follow.append((dependency, blocker))
    if waiting_for != list(issue.waiting_for):
        issue.waiting_for[:] = waiting_for
        tx[ISSUES].updated(issue)
        parking.unpark(tx, issue.workspace_id, TASKS.c.issue_id == issue.id)
    _follow(tx, issue, to_follow)


def _is_at_rest(tx: Tx, issue: Issue) -> bool:
    """Whether an issue's assignee has no work before it, and waits for no answer."""
    if issue.assignee and questions.still_open(tx, issue.id, issue.assignee):
        return False
    return not any(issues.drives(issue, task) for task in open_tasks(tx, issue_id=issue.id))


def _is_ready(tx: Tx, blocker: Issue, *, stacked: bool) -> bool:
    if rules.was_completed(blocker):
        return True
    is_finished = blocker.status in (issues.REVIEW_PENDING, issues.APPROVED)
    return stacked and is_finished and not issues.awaits_pick(blocker) and _is_at_rest(tx, blocker)


def _tell(tx: Tx, issue: Issue, dependency: Dependency, obstacle: Wait | None) -> None:
    """Keep one inbox item for a blocker that needs a person, for as long as it does."""
    if rules.has_ended(issue):
        obstacle = None
    # The command names the issue's other blockers, so the item is replaced when those change.
    told = f"{obstacle.message} {obstacle.action.command}" if obstacle and obstacle.action else ""
    if told == dependency.told:
        return
    dependency.told = told
    tx[DEPENDENCIES].save(dependency)
    inbox.dealt_with(tx, subject_id=dependency.id)
    if obstacle and obstacle.action:
        blanks: dict[str, Any] = dict(obstacle.action.arguments)
        blocker = tx[ISSUES][dependency.blocker_id]
        inbox.tell(
            tx,
            INBOX_KIND_BLOCKED,
            issue,
            subject_id=dependency.id,
            title=f"Issue {issue.number} is held up by issue {blocker.number}: {issue.title}",
            message=obstacle.message,
            remedy=Remedy[obstacle.action.name.upper()],
            **blanks,
        )


def _follow(tx: Tx, issue: Issue, reworked: list[tuple[Dependency, Issue]]) -> None:
    """Have the blockers' new work merged into a finished issue, which is then checked and reviewed again."""
    # A merge can leave the files as they were, and must not be queued again and again for that.
    due = [(each, blocker) for each, blocker in reworked if each.followed_commit != blocker.work.commit]
    blockers = [blocker for _, blocker in due if _share_files(issue, blocker)]
    is_open = issue.status == issues.REVIEW_PENDING or (
        issue.status == issues.COMPLETED and bool(branches.unmerged(issue))
    )
    agent = agents.CATALOG.named(tx, issue.workspace_id, issue.assignee) if blockers else None
    if not (blockers and is_open and (agent or issue.HasField("plan")) and _is_at_rest(tx, issue)):
        return
    for dependency, blocker in due:
        dependency.followed_commit = blocker.work.commit
        tx[DEPENDENCIES].save(dependency)
    names = rules.named([blocker.number for blocker in blockers])
    waking.post_notice(tx, work.IssueThread(issue), f"The latest work of {names} is merged into this one's.")
    if agent:
        task = work.task_for(issue, agent.name, TASK_SOURCE_FOLLOW_UP)
        task.prompt, task.follows_blockers = prompts.FOLLOW_PROMPT, True
        lifecycle.queue(tx, task)
        status.move(tx, issue, issues.TODO)
    else:
        driver(tx).take(tx, issue, blockers[0].work.task_id)


def _share_files(issue: Issue, blocker: Issue) -> bool:
    """Whether both work on one repository, or both in scratch folders."""
    return bool({each.url for each in issue.work.repositories} & {b.url for b in blocker.work.repositories})
