"""An issue that several agents try from the same start, until a person picks one."""

from collections.abc import Sequence

from taskyard.core import budgets, capabilities, limits, takeovers, tasks
from taskyard.core import issues as rules
from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from taskyard.core.text import headline, shorten
from taskyard.task_store.access import agents
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, branches, status, sub_issues, work
from taskyard.task_store.issues.actions import step_in
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.facts import TaskEnded, TaskStarted
from taskyard.task_store.queue.tables import PRESENCES, TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import inbox, waking
from taskyard.v1 import takeover_pb2 as pb
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP, TASK_SOURCE_MENTION, TASK_SOURCE_TRY, Task


def agents_to_try(tx: Tx, caller: Caller, given: Issue) -> list[str]:
    """The names of the agents in a new issue's `tries`, as they are stored."""
    if not given.tries:
        return []
    if caller.task_id:
        raise PermissionDenied("An agent cannot give an issue to several agents.", "NOT_ALLOWED")
    if given.assignee or given.workflow:
        raise InvalidArgument("tries: an issue that several agents try has no assignee and no workflow.")
    if not 2 <= len(given.tries) <= takeovers.MOST_TRIES:
        raise InvalidArgument(f"tries: name from 2 to {takeovers.MOST_TRIES} agents.")
    names = [agents.CATALOG.find(tx, caller.workspace_id, typed).name for typed in given.tries]
    if twice := next((name for name in names if names.count(name) > 1), ""):
        raise InvalidArgument(f"tries: {twice} is named twice; each try needs an agent of its own.")
    return names


def start(tx: Tx, issue: Issue) -> None:
    """Queue a task for each of the agents that are to try an issue."""
    status.move(tx, issue, rules.TODO)
    for agent in issue.tries:
        lifecycle.queue(tx, work.task_for(issue, agent, TASK_SOURCE_TRY))


def _undecided_issue(tx: Tx, task: Task) -> Issue | None:
    issue = tx[ISSUES].get(task.issue_id)
    return issue if issue and rules.is_a_try(issue, task) else None


def task_started(tx: Tx, fact: TaskStarted) -> None:
    """Show an issue as in progress when one of its tries starts."""
    if issue := _undecided_issue(tx, fact.task):
        assignee.follow(tx, issue, fact.task, rules.Event.STARTED)


def task_ended(tx: Tx, fact: TaskEnded) -> None:
    """Once the last try has ended, ask for a pick. If none has succeeded, the issue returns to `todo`."""
    if not (issue := _undecided_issue(tx, fact.task)):
        return
    if unfinished := [task for task in open_tasks(tx, issue_id=issue.id) if task.agent in issue.tries]:
        _hold_to_same_start(tx, fact.task, unfinished)
        return
    found = _describe_all(tx, issue)
    if succeeded := [each.agent for each in found if each.status == tasks.COMPLETED]:
        summary = Task(output=f"{len(succeeded)} of {len(found)} tries succeeded: {', '.join(succeeded)}.")
        assignee.follow(tx, issue, summary, rules.Event.SUCCEEDED)
    elif issue.status in (rules.TODO, rules.IN_PROGRESS, rules.REVIEW_PENDING):
        status.move(tx, issue, rules.TODO, f"No try has succeeded. {fact.task.failure_message}")


def _hold_to_same_start(tx: Tx, ended: Task, others: Sequence[Task]) -> None:
    """A try that has waited for a slot must not start from a base branch that has moved on meanwhile."""
    presence = tx[PRESENCES].get(ended.work.runtime_id)
    if ended.source != TASK_SOURCE_TRY or not (
        presence and capabilities.START_COMMIT in presence.capabilities
    ):
        return
    starts = {
        each.name: each.base_commit
        for each in ended.work.repositories
        if each.start_commit == each.base_commit or each.left_out_issues
    }
    for task in others:
        if task.source == TASK_SOURCE_TRY and not task.attempts:
            for ref in task.repositories:
                ref.start_commit = ref.start_commit or starts.get(ref.name, "")
            tx[TASKS].save(task)


def _describe_all(tx: Tx, issue: Issue) -> list[pb.Try]:
    everything = branches.tasks_outside_workflow(tx, issue)
    by_agent = {agent: [task for task in everything if task.agent == agent] for agent in issue.tries}
    return [_describe(issue, own) for own in by_agent.values() if own]


def _describe(issue: Issue, own: Sequence[Task]) -> pb.Try:
    """One agent's try, from its tasks on the issue, oldest first."""
    last = own[-1]
    found = pb.Try(agent=last.agent, task_id=last.id, status=last.status, picked=last.agent == issue.assignee)
    found.summary = shorten(last.failure_message or last.output, 4 * limits.KIB)
    found.usage.CopyFrom(budgets.total(task.usage for task in own))
    if saved := [task for task in own if task.line_id == last.line_id and task.HasField("work")]:
        found.work.CopyFrom(saved[-1].work)
        if saved[-1].HasField("check_result"):
            found.check_result.CopyFrom(saved[-1].check_result)
    return found


def _require_tries(tx: Tx, issue: Issue) -> list[pb.Try]:
    if not issue.tries:
        raise FailedPrecondition(f"Issue {issue.number} was not given to several agents.", "NO_TRIES")
    return _describe_all(tx, issue)


@rpc
def compare_tries(tx: Tx, caller: Caller, request: pb.CompareTriesRequest) -> pb.CompareTriesResponse:
    """Say how each of an issue's tries has done."""
    issue = find_issue(tx, caller.workspace_id, request.issue)
    return pb.CompareTriesResponse(tries=_require_tries(tx, issue))


@rpc
def pick_try(tx: Tx, caller: Caller, request: pb.PickTryRequest) -> pb.PickTryResponse:
    """Make one try's agent the assignee, and its work the issue's result."""
    issue = step_in(tx, caller, request.issue)
    found = {each.agent: each for each in _require_tries(tx, issue)}
    agent = agents.CATALOG.find(tx, caller.workspace_id, request.agent).name
    if not (chosen := found.get(agent)):
        raise InvalidArgument(
            f"agent: {headline(agent)} has not tried issue {issue.number}; {', '.join(found)} have."
        )
    if chosen.picked:
        return pb.PickTryResponse(issue=issue)

    assignee.replace_assignee(tx, issue, agent, f"The try by {agent} was picked.")
    waking.post_notice(tx, work.IssueThread(issue), f"{caller.name} picked the try by {agent}.")
    for field in ("work", "check_result"):
        issue.ClearField(field)
        if chosen.HasField(field):
            getattr(issue, field).CopyFrom(getattr(chosen, field))
    _go_on_from(tx, issue, tx[TASKS][chosen.task_id])
    sub_issues.catch_up(tx, issue)
    return pb.PickTryResponse(issue=issue)


def _go_on_from(tx: Tx, issue: Issue, last: Task) -> None:
    """Put the issue where it would be if this task's agent had been its assignee from the start."""
    if last.status in tasks.STOPPED:
        status.move(tx, issue, rules.TODO, last.failure_message)
        return
    inbox.dealt_with(tx, issue_id=issue.id, kind=inbox.FAILURE)
    must_push = any(each.push or each.pull_request for each in work.repository_settings(tx, issue))
    if last.status == tasks.COMPLETED and not must_push:
        assignee.follow(tx, issue, last, rules.Event.SUCCEEDED)
        return
    status.move(tx, issue, rules.IN_PROGRESS if last.status == tasks.RUNNING else rules.TODO)
    for task in open_tasks(tx, issue_id=issue.id):
        if task.agent == last.agent and task.source == TASK_SOURCE_MENTION:  # It was a part of the try.
            task.source = TASK_SOURCE_FOLLOW_UP
            tx[TASKS].updated(task)
    if must_push and last.status != tasks.QUEUED:  # A try is not pushed if it began before the pick.
        assignee.publish(tx, issue, last)
