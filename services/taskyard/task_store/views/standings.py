"""Fills in the standing of each task, issue, step and comment in a response.

The records are read in a few queries for the whole response, however long its list is.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.message import Message
from sqlalchemy import or_

from taskyard.core import branches, dependencies, issues, messages, standings, steps, takeovers, tasks, times
from taskyard.core.remedies import Remedy
from taskyard.core.standings import AGENT, PERSON, TASKYARD
from taskyard.core.text import headline
from taskyard.task_store.db.tables import SET_ASIDE
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import relations
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch.waits import Waits
from taskyard.task_store.queue.tables import LINES, TASKS
from taskyard.task_store.threads.tables import COMMENTS, INBOX
from taskyard.task_store.workflows.tables import STEPS
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.common_pb2 import Standing
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task

_CAUSE_CHARACTERS = 200
# Where several things are true of an issue, it shows the first by this order of who acts next.
_URGENCY = [PERSON, AGENT, TASKYARD]


def explain(tx: Tx, workspace_id: str, response: Message) -> None:
    """Fill in the standings of the records that are fields of a response."""
    found: dict[type, list[Any]] = defaultdict(list)
    for field, value in response.ListFields():
        if field.message_type and "standing" in field.message_type.fields_by_name:
            for record in value if field.is_repeated else [value]:
                found[type(record)].append(record)
    explainer = Explainer(tx, workspace_id)
    for task in explainer.prepared(found[Task]):
        explainer.waits.explain(task)
    for kind, work_out in ((Issue, explainer.issues), (Step, explainer.steps), (Comment, explainer.comments)):
        for record, standing in zip(found[kind], work_out(found[kind]) if found[kind] else (), strict=True):
            if standing:
                record.standing.CopyFrom(standing)


class Explainer:
    """Works out standings, as of one transaction. A record that waits for nothing has none."""

    def __init__(self, tx: Tx, workspace_id: str) -> None:
        self._tx = tx
        self._item_ids: dict[str, str] = {}
        self.waits = Waits(tx, workspace_id)

    def prepared(self, found: list[Task]) -> list[Task]:
        """Read at once what explaining these tasks would read one by one, and return them."""
        queued = [task for task in found if task.status == tasks.QUEUED]
        self._tx[SET_ASIDE].load(f"{TASKS.table.name}/{task.id}" for task in queued)
        self._tx[LINES].load(task.line_id for task in queued)
        self._tx[ISSUES].load(task.issue_id for task in queued)
        return found

    def issues(self, found: Sequence[Issue]) -> list[Standing | None]:
        """The standing of each issue."""
        ids = [issue.id for issue in found if issue.status != issues.ARCHIVED]
        by_issue: dict[str, list[Standing]] = defaultdict(list)
        for issue in found:
            by_issue[issue.id] += [takeovers.standing(issue)] if issue.HasField("takeover") else []
        for question in self._questions(ids):
            by_issue[question.issue_id].append(self._of_question(question))
        planned = [each.id for each in found if each.HasField("plan") and each.status == issues.IN_PROGRESS]
        at_rest = or_(STEPS.c.status.in_([steps.WAITING_REVIEW, *steps.STOPPED]), STEPS.c.due.is_not(None))
        resting = self._tx[STEPS].where(STEPS.c.issue_id.in_(planned), at_rest) if planned else []
        for step, standing in zip(resting, self.steps(resting) if resting else (), strict=True):
            by_issue[step.issue_id] += filter(None, [standing])
        for task in self._open_tasks("issue_id", ids):
            by_issue[task.issue_id].append(self.waits.standing(task))
        return [
            min(by_issue[issue.id], key=lambda each: _URGENCY.index(each.next_actor))
            if by_issue[issue.id]
            else self._of_parent(issue) or _of_idle_issue(issue)
            for issue in found
        ]

    def _of_parent(self, issue: Issue) -> Standing | None:
        if not dependencies.awaits_sub_issues(issue):
            return None
        awaited = [
            each for each in relations.sub_issues(self._tx, issue) if each.number in issue.awaited_sub_issues
        ]
        return dependencies.split(awaited).standing(times.micros(issue.update_time))

    def steps(self, found: Sequence[Step]) -> list[Standing | None]:
        """The standing of each step."""
        unfinished = [step for step in found if step.status != steps.DONE]
        self.prepared(self._tx[TASKS].load(step.review_task_id or step.task_id for step in unfinished))
        self._tx[ISSUES].load(step.issue_id for step in unfinished)
        asked = {each.author.task_id: each for each in self._questions({s.issue_id for s in unfinished})}
        return [self._of_step(step, asked.get(step.task_id)) for step in found]

    def comments(self, found: Sequence[Comment]) -> list[Standing | None]:
        """The standing of each comment, all of which are in one thread."""
        column = "issue_id" if found[0].issue_id else "chat_id"
        self._find_items([comment for comment in found if comment.awaits_answer])
        readers = self._open_tasks(column, [getattr(found[0], column)])
        by_comment = {comment_id: task for task in readers for comment_id in task.comment_ids}
        unread = {each.comment_id: task for task in readers for each in messages.unread(task)}
        return [
            self._of_unread(comment, unread[comment.id])
            if comment.id in unread
            else self._of_comment(comment, by_comment.get(comment.id))
            for comment in found
        ]

    def _open_tasks(self, column: str, ids: Sequence[str]) -> list[Task]:
        c = TASKS.c
        return self.prepared(
            self._tx[TASKS].where(c[column].in_(ids), c.status.in_(tasks.OPEN), order=[c.created])
        )

    def _questions(self, thread_ids: Iterable[str]) -> list[Comment]:
        found = self._tx[COMMENTS].where(COMMENTS.c.open_in.in_(list(thread_ids)), order=[COMMENTS.c.created])
        self._find_items(found)
        return found

    def _find_items(self, questions: list[Comment]) -> None:
        """Look up the inbox items through which the questions are answered."""
        if questions:
            items = self._tx[INBOX].where(INBOX.c.subject_id.in_([question.id for question in questions]))
            self._item_ids.update((item.subject_id, item.id) for item in items)

    def _of_question(self, question: Comment) -> Standing:
        item_id = self._item_ids.get(question.id)
        return standings.of(
            PERSON,
            f"It waits for the answer to {question.author.name}'s question: {headline(question.body)}",
            question.create_time,
            Remedy.ANSWER.action(item=item_id[:8]) if item_id else None,
        )

    def _of_unread(self, comment: Comment, reader: Task) -> Standing:
        standing = self.waits.standing(reader)
        standing.since_time.CopyFrom(comment.create_time)
        return standings.prefixed(f"{reader.agent} has not read it yet.", standing)

    def _of_comment(self, comment: Comment, reader: Task | None) -> Standing | None:
        if comment.awaits_answer:
            return self._of_question(comment)
        if not reader:
            return None
        if (
            any(attempt.HasField("start_time") for attempt in reader.attempts[-1:])
            and reader.status != tasks.QUEUED
        ):
            return self.waits.standing(reader)
        return self._of_unread(comment, reader)

    def _of_step(self, step: Step, question: Comment | None) -> Standing | None:
        if step.status == steps.DONE or (issue := self._tx[ISSUES][step.issue_id]).status == issues.ARCHIVED:
            return None
        if question:
            return self._of_question(question)
        task = self._tx[TASKS].get(step.review_task_id or step.task_id)
        if task and task.status in tasks.OPEN:
            return self.waits.standing(task)
        since, name = task.end_time if task else step.create_time, f"Step {step.node}"
        target = {"issue": issue.number, "node": step.node}
        if step.status in steps.IN_REVIEW:
            message = f"{name} waits for a person's review."
            return standings.of(PERSON, message, since, Remedy.APPROVE_STEP.action(**target))
        if step.status == steps.CANCELLED:
            return standings.of(PERSON, f"{name} was cancelled.", since, Remedy.RETRY_STEP.action(**target))
        retry_time = issue.retry_time if step.status == steps.FAILED else step.retry_time
        if moment := times.micros(retry_time):
            message = f"{name} failed, and is tried again at {times.spoken_moment(moment)}."
            return standings.of(TASKYARD, message, since)
        if step.status == steps.FAILED:
            message = f"{name} failed: {headline(step.error_message, _CAUSE_CHARACTERS)}"
            return standings.of(PERSON, message, since, Remedy.RETRY_STEP.action(**target))
        if step.waiting_for:
            return standings.of(TASKYARD, f"{name} waits for {', '.join(step.waiting_for)}.", since)
        if issue.status == issues.ERROR:
            return standings.of(TASKYARD, f"{name} waits for its issue to be resumed.", since)
        message = f"{name} waits for a place; its workflow runs {issue.plan.max_parallel} at a time."
        return standings.of(TASKYARD, message, since)


def _of_idle_issue(issue: Issue) -> Standing | None:
    """The standing of an issue that has no unfinished task, no open question and no step at rest."""
    since, number = issue.update_time, issue.number
    cause = headline(issue.error_message, _CAUSE_CHARACTERS)
    if moment := times.micros(issue.retry_time):
        return standings.of(TASKYARD, f"It is tried again at {times.spoken_moment(moment)}. {cause}", since)
    pull = branches.open_pull_request(issue)
    if pull and issue.status in (issues.REVIEW_PENDING, issues.COMPLETED):
        actor = PERSON if pull.waits_for_person else TASKYARD
        return standings.of(actor, f"{pull.wait_message} Its pull request is {pull.url}", since)
    match issue.status:
        case issues.DRAFT if issue.workflow:
            message, remedy = "It waits for a person to start its workflow.", Remedy.START_ISSUE
        case issues.DRAFT:
            message, remedy = "It waits for a person to assign it.", Remedy.ASSIGN_ISSUE
        case issues.REVIEW_PENDING if issues.awaits_pick(issue):
            message, remedy = "It waits for a person to pick one of its tries.", Remedy.COMPARE_TRIES
        case issues.REVIEW_PENDING:
            message, remedy = "It waits for a person's review.", Remedy.APPROVE_ISSUE
        case issues.COMPLETED if branches.unmerged(issue):
            message, remedy = "It waits for a person to merge its work.", Remedy.MERGE_ISSUE
        case issues.COMPLETED | issues.ARCHIVED:
            return None
        case _:
            message = f"Its work has stopped: {cause}" if cause else "Its work has stopped."
            remedy = issues.way_on(issue)
    return standings.of(PERSON, message, since, remedy.action(issue=number))
