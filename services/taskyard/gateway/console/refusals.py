"""Says which calls on an issue the store would refuse, so that no page offers a button for one.

The store has the last word. `tests/store/test_refusals.py` checks that the two agree.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from taskyard.core import access, issues, people, steps, takeovers, tasks
from taskyard.v1 import task_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.person_pb2 import Person
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task
from taskyard.v1.token_pb2 import GetCallerResponse

Fields = Mapping[str, Any]

_NEEDS_ONE_RESULT = ("ApproveIssue", "RequestIssueChanges", "TakeIssueBranch", "RewindIssue", "TakeIssue")
_CHANGES_COURSE = (
    *_NEEDS_ONE_RESULT,
    *("AssignIssue", "RerunIssue", "ContinueIssue", "StartIssue", "ResumeIssue", "RetryStep", "CancelStep"),
    "PickTry",
)


@dataclass(frozen=True)
class Situation:
    """What a page knows of an issue. What it has not read is left out, and then stands in no button's way."""

    me: GetCallerResponse
    issue: Issue
    steps: Sequence[Step] = ()
    tasks: Sequence[Task] = ()  # The newest comes first.
    agents: Sequence[Agent] | None = None
    people: Sequence[Person] | None = None

    def task(self, fields: Fields) -> Task | None:
        """The task that a request names."""
        return next((task for task in self.tasks if task.id == fields.get("taskId")), None)

    def step(self, node: str) -> Step | None:
        """The step of a node."""
        return next((step for step in self.steps if step.node == node), None)


def why_refused(situation: Situation, method: str, fields: Fields) -> str:
    """Why the store would refuse a call, such as `ApproveIssue`, with these JSON fields; else empty."""
    issue = situation.issue
    if method in _CHANGES_COURSE and issue.status == issues.ARCHIVED:
        return issues.WAS_ARCHIVED
    if method in _CHANGES_COURSE and issue.HasField("takeover"):
        return f"It is held by {takeovers.who_and_where(issue)}."
    if method in _NEEDS_ONE_RESULT and issues.awaits_pick(issue):
        return "Keep one of its tries first."
    return _RULES[method](situation, fields) if method in _RULES else ""


def _approve(situation: Situation, _: Fields) -> str:
    issue, result = situation.issue, situation.issue.check_result
    has_failed = result.commit and not result.passed and issue.work.commit in ("", result.commit)
    # With no question open, a failed result is left from a check that has since been removed.
    if has_failed and issue.standing.action.name == "answer":
        return "Its check has failed; answer its agent first."
    return _gate(situation, issue.plan.approvers, issue.plan.exclude_author)


def _review_step(situation: Situation, fields: Fields) -> str:
    step = situation.step(fields["node"])
    if not step or fields["decision"] != "DECISION_APPROVE":
        return ""
    return _gate(situation, step.review.people, step.review.exclude_author)


def _gate(situation: Situation, named: Sequence[str], exclude_author: bool) -> str:
    me, is_admin = situation.me, access.is_admin(situation.me.kind)
    author = situation.issue.author.person if exclude_author else None
    if situation.people is not None:
        able = [each.name for each in situation.people if people.can_act(each) and each.name in named]
    else:
        able = [] if is_admin else list(named)
    reviewers = [name for name in able if name != author] if named else None
    return people.why_not_approve(me.person, is_admin, reviewers, author)


def _rerun(situation: Situation, fields: Fields) -> str:
    if not (task := situation.task(fields)):
        return "" if situation.issue.assignee or "taskId" in fields else "It has no assignee."
    if task.source == task_pb2.TASK_SOURCE_MERGE:
        return _resume(situation)
    if not (step := situation.step(task.node)):
        return _missing_agent(situation, task)
    if step.status == steps.DONE:
        return "Its step is done; request changes to the issue."
    is_late = task.source == task_pb2.TASK_SOURCE_REVIEW and step.status not in steps.IN_REVIEW
    return "Its step is no longer in review." if is_late else ""


def _continue(situation: Situation, fields: Fields) -> str:
    if issues.reached_cap(situation.issue) and not fields.get("raiseCap"):
        return "The issue has reached its cap."
    if not (task := situation.task(fields)):
        return ""
    if task.source in tasks.WORKFLOW_SOURCES:
        return _resume(situation)
    latest = next(each for each in situation.tasks if tasks.lane(each) == tasks.lane(task))
    return _missing_agent(situation, task) if latest.id == task.id else "A later task has taken its place."


def _rewind(situation: Situation, fields: Fields) -> str:
    if not (task := situation.task(fields)):
        return ""
    if task.status in tasks.OPEN or tasks.is_being_stored(task):
        return "The task has not ended."
    if not issues.is_assignees(situation.issue, task):
        return "The task is not its assignee's."
    return "" if task.work.checkpoint_id else "The store does not have the task's files."


def _take(situation: Situation, _: Fields) -> str:
    issue = situation.issue
    if issue.status == issues.COMPLETED:
        return "It is completed."
    has_begun = any(task.attempts for task in situation.tasks if issues.is_assignees(issue, task))
    return "" if has_begun else "No assignee has begun it."


def _hand_back(situation: Situation, _: Fields) -> str:
    me, issue = situation.me, situation.issue
    is_holder = (me.person, me.name) == (issue.takeover.holder.person, issue.takeover.holder.name)
    may_release = is_holder or access.is_admin(me.kind) or issue.owner in ("", me.person)
    return "" if may_release else "Its holder must hand it back."


def _resume(situation: Situation) -> str:
    return "" if situation.issue.status in (issues.ERROR, issues.IN_PROGRESS) else "Its workflow has ended."


def _missing_agent(situation: Situation, task: Task) -> str:
    is_there = situation.agents is None or any(agent.name == task.agent for agent in situation.agents)
    return "" if is_there else f"There is no agent {task.agent}."


_RULES: dict[str, Callable[[Situation, Fields], str]] = {
    "ApproveIssue": _approve,
    "ReviewStep": _review_step,
    "RerunIssue": _rerun,
    "ContinueIssue": _continue,
    "RewindIssue": _rewind,
    "TakeIssue": _take,
    "HandBackIssue": _hand_back,
}
