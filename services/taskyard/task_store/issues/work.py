"""An issue as a thread, and as a source of tasks."""

from dataclasses import replace

from sqlalchemy import ColumnElement, exists

from taskyard.core import issues as rules
from taskyard.core import messages, prompts, takeovers, tasks, times, work_checks
from taskyard.core.branches import only_in_store, unpublished
from taskyard.core.placement import Wait
from taskyard.task_store.access import repositories
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import branches, budgets, foundations, relations
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.sources import Terms
from taskyard.task_store.queue.tables import LINES, TASKS
from taskyard.task_store.queue.tasks import checkpoints, lifecycle
from taskyard.task_store.threads.source import ThreadSource
from taskyard.task_store.threads.thread import Thread, ThreadKind
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.common_pb2 import Action
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_stream_pb2 import Foundation
from taskyard.v1.task_pb2 import TASK_SOURCE_REWIND, Task, TaskSource


def task_for(issue: Issue, agent: str, source: TaskSource.ValueType) -> Task:
    """A task on an issue, not yet queued."""
    return Task(
        workspace_id=issue.workspace_id,
        agent=agent,
        source=source,
        title=issue.title,
        priority=issue.priority,
        repositories=issue.repositories,
        issue_id=issue.id,
        issue_number=issue.number,
        person=issue.owner,
        begins_issue=not issue.started_tasks,
    )


def repository_settings(tx: Tx, issue: Issue) -> list[Repository]:
    """An issue's repositories, as they are set up now."""
    return [repositories.with_settings(tx, issue.workspace_id, ref) for ref in issue.repositories]


def check_terms(tx: Tx, issue: Issue) -> Terms:
    """The check that the work of an issue's assignee must pass, if any, and the fixes that it is allowed."""
    settings = repository_settings(tx, issue)
    return Terms(check=work_checks.command(issue, settings), max_fixes=work_checks.max_fixes(issue, settings))


def _has_expired(tx: Tx, issue: Issue) -> bool:
    """Whether the issue's work was never published, and the checkpoint that held it has been deleted."""
    work = issue.work
    if not (work.checkpoint_id and unpublished(work) and (maker := tx[TASKS].get(work.task_id))):
        return False
    was_stored = tx[LINES][maker.line_id].has_checkpoints
    return was_stored and not checkpoints.find(tx, issue.workspace_id, work.checkpoint_id)


def person_stepped_in(tx: Tx, issue: Issue) -> None:
    """Note that a person has taken charge: lost attempts no longer count, nor does the issue's autopilot."""
    for line in tx[LINES].by(awaited_in=issue.id):
        lifecycle.ignore_late_result(tx, line.id)
    issue.ClearField("autopilot_run_id")
    tx[ISSUES].save(issue)


class IssueThread(Thread):
    """An issue's comments. Its assignee hears those of a person's messages that are for nobody else."""

    record: Issue
    field = "issue_id"

    def __init__(self, issue: Issue) -> None:
        self.record = issue

    @property
    def closed_because(self) -> str:
        """Only an archived issue wakes nobody."""
        return "the issue is archived" if self.record.status == rules.ARCHIVED else ""

    def hearers(self, is_for_others: bool) -> list[str]:
        """The assignee, or else all who try the issue, unless the message is for someone else."""
        if is_for_others:
            return []
        return [self.record.assignee] if self.record.assignee else list(self.record.tries)

    def new_task(self, agent: str, source: TaskSource.ValueType, comment: Comment) -> Task:
        """A task with the issue's title, priority and repositories."""
        return task_for(self.record, agent, source)

    def starts_afresh(self, tx: Tx, task: Task) -> bool:
        """After a rewind, another agent's files and session would bring back what was set aside."""
        issue = self.record
        if rules.is_assignees(issue, task) or task.agent in issue.tries:
            return False
        c, last = TASKS.c, tx[TASKS].first("-created", lane=tasks.lane(task))
        return last is not None and tx[TASKS].exists(
            c.issue_id == issue.id, c.source == TASK_SOURCE_REWIND, c.created > times.micros(last.create_time)
        )


class IssueThreads(ThreadKind):
    """Finds the threads of issues."""

    noun = "issue"

    def find(self, tx: Tx, workspace_id: str, typed: str) -> Thread:
        """The thread of the issue that a user means by a number or an ID."""
        return IssueThread(find_issue(tx, workspace_id, typed))

    def of(self, tx: Tx, record: Task | Comment) -> Thread | None:
        """The thread of the record's issue, if it has one."""
        return IssueThread(issue) if (issue := tx[ISSUES].get(record.issue_id)) else None

    def reached_cap(self, tx: Tx, task: Task) -> str:
        """The cap of the task's issue or of one that caused it, if it has been reached."""
        return budgets.reached_cap(tx, task)

    def cap_remedy(self, tx: Tx, task: Task) -> Action | None:
        """How to raise that cap."""
        return budgets.remedy(tx, task)


class IssueSource(ThreadSource):
    """The tasks of an issue's assignee, and of the agents that its comments mention."""

    def owns(self, task: Task) -> bool:
        """Whether the task belongs to an issue."""
        return bool(task.issue_id)

    def caps_money(self, tx: Tx, task: Task) -> bool:
        """Whether the task's issue, or one that caused it, has a cap on money."""
        return budgets.caps_money(tx, task)

    def brief(self, tx: Tx, task: Task) -> prompts.Brief:
        """The task, its issue, its check, and what the issue's blockers answered."""
        issue, check = tx[ISSUES][task.issue_id], self.terms(tx, task).check
        return prompts.Brief(task, issue, check=check, blockers=relations.answers(tx, issue))

    def terms(self, tx: Tx, task: Task) -> Terms:
        """The assignee's tasks have the issue's check. Taking a branch needs the agent only if that fails."""
        issue = tx[ISSUES][task.issue_id]
        if rules.is_a_try(issue, task) or rules.was_passed_over(issue, task):
            return replace(check_terms(tx, issue), publishes=False)
        terms = check_terms(tx, issue) if rules.is_assignees(issue, task) else Terms()
        has_work_to_do = task.comment_ids or task.continued_task_id or tasks.failed_checks(task)
        merges = bool(task.taken_task_id) or task.follows_blockers
        return replace(terms, merge_only=merges and not (has_work_to_do or messages.unread(task)))

    def has_asked(self, tx: Tx, task: Task) -> bool:
        """An assignee that waits for sub-issues has not finished either, so no check is due yet."""
        issue = tx[ISSUES][task.issue_id]
        is_waiting = bool(issue.awaited_sub_issues) and rules.is_assignees(issue, task)
        return is_waiting or super().has_asked(tx, task)

    def held_back(self, tx: Tx, task: Task) -> Wait | None:
        """No agent works on an issue that a person has taken over, and no task begins before its blockers."""
        issue = tx[ISSUES][task.issue_id]
        if issue.HasField("takeover"):
            return takeovers.wait(issue)
        return None if task.attempts else relations.wait_of(tx, issue)

    def unheard_agents(self, tx: Tx, task: Task) -> list[str]:
        """The agents that try an issue are not told what the others have answered."""
        tries = tx[ISSUES][task.issue_id].tries
        return [agent for agent in tries if agent != task.agent] if task.agent in tries else []

    def builds_on(self, tx: Tx, task: Task) -> list[str]:
        """A task starts from its issue's work, unless that is gone, and from any branch that it takes in."""
        issue = tx[ISSUES][task.issue_id]
        if rules.was_passed_over(issue, task):  # It goes on with its own try, which can still be picked.
            return []
        return ["" if _has_expired(tx, issue) else issue.work.task_id, task.taken_task_id]

    def complete_inputs(self, tx: Tx, task: Task, given: list[str]) -> list[str]:
        """Add the work of the issue's blockers, its parent and its sub-issues."""
        return foundations.complete_inputs(tx, task, given)

    def foundations(self, tx: Tx, task: Task, inputs: list[str]) -> list[Foundation]:
        """The work of the issue's blockers."""
        return foundations.of(tx, task, inputs)

    def is_only_copy(self, tx: Tx, task: Task) -> bool:
        """Whether the task holds a branch that is nowhere else. Nobody wants an archived issue's."""
        issue = tx[ISSUES][task.issue_id]
        if issue.status == rules.ARCHIVED or not only_in_store(issue, task.work):
            return False
        return any(branch.work.task_id == task.id for branch in branches.of(tx, issue))

    def needs_checkpoints(self) -> ColumnElement[bool]:
        """Checkpoints are kept until their issue, and each that builds on it, is completed or archived."""
        is_open = ISSUES.c.status.not_in([rules.COMPLETED, rules.ARCHIVED])
        return exists().where(ISSUES.c.id == TASKS.c.issue_id, is_open) | relations.is_built_on(
            TASKS.c.issue_id
        )
