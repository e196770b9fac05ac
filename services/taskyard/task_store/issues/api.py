"""Creating, finding and editing issues."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select

from taskyard.core import dependencies, limits, names, tasks, times, work_checks, workflows
from taskyard.core import issues as rules
from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.calls import checks, etags
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import (
    assignee,
    blocking,
    branches,
    budgets,
    owners,
    relations,
    status,
    sub_issues,
    tries,
)
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES, listed
from taskyard.task_store.issues.work import IssueThread, person_stepped_in, repository_settings
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import attachments, chains, confinement, waking
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1.task_pb2 import Task

_TITLE_CHARACTERS = 500
_KEY_CHARACTERS = 500
_LABEL_CHARACTERS = 100
_MOST_LABELS = 50
_CHANGEABLE = (
    "title",
    "description",
    "owner",
    "followers",
    "priority",
    "budget",
    "max_retries",
    "workflow",
    "repositories",
    "labels",
    "check",
    "max_fixes",
    "after",
    "stack",
    "parent",
)


def _tidy_labels(given: Sequence[str]) -> list[str]:
    """Labels with their spaces evened out, each once, in its first spelling."""
    labels: dict[str, str] = {}
    for label in filter(None, (" ".join(each.split()) for each in given)):
        labels.setdefault(folded(label), label)
    if len(labels) > _MOST_LABELS or any(len(label) > _LABEL_CHARACTERS for label in labels.values()):
        raise InvalidArgument(
            f"labels: give at most {_MOST_LABELS}, of up to {_LABEL_CHARACTERS} characters each."
        )
    return list(labels.values())


etags.cover(pb.Issue, _CHANGEABLE)


def prepare(tx: Tx, issue: pb.Issue) -> None:
    """Check the fields that users set, and put them in their usual form."""
    issue.title = " ".join(issue.title.split())
    checks.text("title", issue.title, limits.PROMPT_BYTES, required=True)
    if len(issue.title) > _TITLE_CHARACTERS:
        raise InvalidArgument(
            f"title: keep it to {_TITLE_CHARACTERS} characters, and put the rest in the description."
        )
    checks.text("description", issue.description, limits.PROMPT_BYTES)
    checks.priority(issue.priority)
    owners.check_names(tx, issue)
    checks.budget("budget", issue.budget)
    if not 0 <= issue.max_retries <= workflows.MAX_RETRIES:
        raise InvalidArgument(f"max_retries: it must be from 0 to {workflows.MAX_RETRIES}.")
    issue.labels[:] = _tidy_labels(issue.labels)
    work_checks.validate(issue)
    if issue.check and issue.workflow:
        raise InvalidArgument("check: an issue with a workflow has none of its own; give it to a node.")
    refs = repositories.resolve(tx, issue.workspace_id, issue.repositories)
    checks.copy_fields(pb.Issue(repositories=refs), issue, ["repositories"])
    # A missing workflow is no error yet: it may be applied before the issue starts.
    if known := driver(tx).stored_name(tx, issue):
        issue.workflow = known
    elif issue.workflow and not names.is_name(issue.workflow):
        raise InvalidArgument(f"workflow: that is no workflow's name; {names.RULE}.")


def refuse_two_drivers(given: pb.Issue) -> None:
    """Refuse a new issue that names both an assignee and a workflow."""
    if given.assignee and given.workflow:
        raise InvalidArgument("An issue has an assignee or a workflow, not both.")


@rpc
def create_issue(tx: Tx, caller: Caller, request: pb.CreateIssueRequest) -> pb.CreateIssueResponse:
    """File an issue, and assign it or start its workflow if the request says so."""
    given = request.issue
    refuse_two_drivers(given)
    if request.start and given.assignee:
        raise InvalidArgument(
            "start: only an issue with a workflow is started; assigning one starts its agent."
        )
    if len(key := given.key.strip()) > _KEY_CHARACTERS:
        raise InvalidArgument(f"key: keep it to {_KEY_CHARACTERS} characters.")
    if key and (earlier := tx[ISSUES].first(workspace_id=caller.workspace_id, import_key=key)):
        return pb.CreateIssueResponse(issue=earlier, existed=True)
    issue = pb.Issue(workspace_id=caller.workspace_id, author=caller.author, key=key)
    checks.copy_fields(given, issue, _CHANGEABLE)
    # What an agent files is the work of the same person as its own task, and it cannot choose another.
    issue.owner = tx[TASKS][caller.task_id].person if caller.task_id else issue.owner or caller.person
    if caller.task_id:
        _hold_to_own_task(tx, caller, issue, request.start)
    relations.inherit_repositories(tx, issue)
    prepare(tx, issue)
    is_agents_part = bool(caller.task_id and issue.parent and not issue.workflow)
    typed = given.assignee or (tx[TASKS][caller.task_id].agent if is_agents_part else "")
    agent = _first_assignee(tx, caller, typed) if typed else ""
    issue.tries.extend(tries.agents_to_try(tx, caller, given))
    status.file(tx, issue)
    issue.attachments.extend(attachments.attach(tx, IssueThread(issue), request.attachment_ids))
    tx[ISSUES].save(issue)
    _relate(tx, issue, pb.Issue())
    task = None
    if issue.tries:
        tries.start(tx, issue)
    elif request.start:
        driver(tx).start(tx, issue)
    elif is_agents_part:
        task = assignee.assign(tx, issue, agent, chains.extend_by_sub_issue(tx, issue.author))
    elif agent and (chain_id := chains.extend(tx, issue.author, agent, IssueThread(issue))) is not None:
        task = assignee.assign(tx, issue, agent, chain_id)
    return pb.CreateIssueResponse(issue=issue, task=task)


def _relate(tx: Tx, issue: pb.Issue, before: pb.Issue) -> None:
    """Put a change of an issue's blockers or parent into effect."""
    if (issue.after, issue.stack, issue.parent) == (before.after, before.stack, before.parent):
        return
    relations.store(tx, issue, before)
    # Only its parent can wait for a new issue, so otherwise a long chain of blockers need not be read.
    if before.number or issue.parent or issue.number in issue.after:
        relations.check_shape(tx, [issue])
    if issue.parent != before.parent:
        sub_issues.parent_changed(tx, issue, before.parent_id)
    blocking.refresh(tx, issue)


def _first_assignee(tx: Tx, caller: Caller, typed: str) -> str:
    agent = agents.CATALOG.find(tx, caller.workspace_id, typed)
    if not confinement.may_start(tx, caller.author, agent):
        raise PermissionDenied(
            f"{agent.name} has no sandbox, and {confinement.WHY_NOT}; file the issue without an assignee.",
            "NOT_ALLOWED",
        )
    return agent.name


def _hold_to_own_task(tx: Tx, caller: Caller, issue: pb.Issue, start: bool) -> None:
    """Hold an agent's issue to the priority of its task, and to its own or to registered repositories."""
    own = tx[TASKS][caller.task_id].repositories
    issue.priority = min(issue.priority, tx[TASKS][caller.task_id].priority)
    if issue.parent and issue.parent != tx[TASKS][caller.task_id].issue_number:
        raise PermissionDenied("parent: an agent can split only the issue that it works on.", "NOT_ALLOWED")
    if issue.parent and rules.awaits_pick(tx[ISSUES][tx[TASKS][caller.task_id].issue_id]):
        raise FailedPrecondition(
            f"parent: issue {issue.parent} has several tries, so each agent must do all of it.", "NOT_PICKED"
        )
    if issue.check:
        raise PermissionDenied("An agent cannot give an issue a check, which is a command.", "NOT_ALLOWED")
    if start or any(ref.url and all(ref.url != mine.url for mine in own) for ref in issue.repositories):
        raise PermissionDenied(
            "An agent can neither start a workflow nor name a new repository.", "NOT_ALLOWED"
        )
    if not issue.repositories:
        issue.repositories.extend(own)
    if not issue.repositories:
        relations.inherit_repositories(tx, issue)
        if not all(each.id for each in repository_settings(tx, issue)):
            raise PermissionDenied(
                "after: an agent cannot reach a new repository through a blocker; register it first.",
                "NOT_ALLOWED",
            )


@rpc
def get_issue(tx: Tx, caller: Caller, request: pb.GetIssueRequest) -> pb.GetIssueResponse:
    """Give an issue, and say whether anything more will happen to it without a person."""
    response = pb.GetIssueResponse(issue=find_issue(tx, caller.workspace_id, request.issue))
    issue, task = response.issue, TASKS.c
    issue.settled = issue.HasField("takeover") or not (
        issue.HasField("retry_time")
        or dependencies.awaits_sub_issues(issue)
        or tx[TASKS].exists(task.issue_id == issue.id, task.status.in_(tasks.OPEN))
        or (issue.status == rules.IN_PROGRESS and driver(tx).waits_for_retry(tx, issue))
    )
    issue.branches.extend(branches.of(tx, issue))
    relations.describe(tx, issue)
    return response


def _conditions(tx: Tx, caller: Caller, wanted: pb.IssueFilter) -> list[ColumnElement[bool]]:
    c = ISSUES.c
    conditions = [(c.unmerged_in if wanted.unmerged else c.workspace_id) == caller.workspace_id]
    if wanted.statuses:
        conditions.append(c.status.in_(set(wanted.statuses)))
    else:
        conditions.append(c.status == rules.COMPLETED if wanted.unmerged else c.status != rules.ARCHIVED)
    conditions += [c.labels.contains(listed(label), autoescape=True) for label in _tidy_labels(wanted.labels)]
    if wanted.repository:
        conditions.append(checks.contains(c.repositories, listed(wanted.repository)))
    if wanted.key:
        conditions.append(c.import_key == wanted.key.strip())
    if wanted.parent:
        conditions.append(c.parent_id == find_issue(tx, caller.workspace_id, wanted.parent).id)
    if wanted.assignee:
        conditions.append(c.assignee == folded(wanted.assignee))
    if wanted.owner:
        conditions.append(c.owner == folded(wanted.owner))
    if wanted.workflow:
        conditions.append(c.workflow == folded(wanted.workflow))
    if wanted.author_kind:
        conditions.append(c.author_kind == wanted.author_kind)
    if wanted.text:
        conditions.append(checks.search(c.search, wanted.text, lambda number: c.number == number))
    return conditions


@rpc
def list_issues(tx: Tx, caller: Caller, request: pb.ListIssuesRequest) -> pb.ListIssuesResponse:
    """Give a page of issues, newest first."""
    found, token = page(tx[ISSUES], request, _conditions(tx, caller, request.filter), newest_first=True)
    return pb.ListIssuesResponse(issues=found, next_page_token=token)


@rpc
def count_issues(tx: Tx, caller: Caller, request: pb.CountIssuesRequest) -> pb.CountIssuesResponse:
    """Count the issues in each status."""
    column = ISSUES.c.status
    query = select(column, func.count()).where(*_conditions(tx, caller, request.filter)).group_by(column)
    rows = tx[ISSUES].rows(query.order_by(column))
    return pb.CountIssuesResponse(counts=[pb.IssueCount(status=value, count=count) for value, count in rows])


@rpc
def update_issue(tx: Tx, caller: Caller, request: pb.UpdateIssueRequest) -> pb.UpdateIssueResponse:
    """Change an issue's text or settings."""
    issue = find_issue(tx, caller.workspace_id, request.issue.id or str(request.issue.number or ""))
    before = pb.Issue.FromString(issue.SerializeToString())
    checks.copy_fields(
        request.issue, issue, checks.masked_paths(request.issue, request.update_mask, _CHANGEABLE)
    )
    prepare(tx, issue)
    unfinished = open_tasks(tx, issue_id=issue.id)
    if issue.repositories != before.repositories and (unfinished or before.HasField("work")):
        raise FailedPrecondition(
            f"Work on issue {issue.number} has begun, so its repositories stay; file a new issue."
        )
    if issue.workflow != before.workflow:
        if unfinished or issue.HasField("plan") or issue.tries:
            raise FailedPrecondition(
                f"Work on issue {issue.number} has begun, so its workflow stays; file a new issue."
            )
        issue.ClearField("assignee")
        person_stepped_in(tx, issue)
        status.move(tx, issue, rules.DRAFT)
    if not issue.started_tasks and (issue.after, issue.parent) != (before.after, before.parent):
        relations.inherit_repositories(tx, issue)
        prepare(tx, issue)
    has_changed = (issue.priority, issue.repositories) != (before.priority, before.repositories)
    for task in unfinished if has_changed else ():
        checks.copy_fields(
            Task(priority=issue.priority, repositories=issue.repositories), task, ["priority", "repositories"]
        )
        tx[TASKS].updated(task)
    # A resumed session is sent only new comments, so a comment must tell it of the new description.
    if issue.description != before.description and issue.started_tasks:
        waking.post_notice(
            tx,
            IssueThread(issue),
            f"{caller.name} changed the description; `taskyard issue get {issue.number}` has it.",
        )
    issue.update_time.CopyFrom(times.timestamp(tx.now))
    tx[ISSUES].updated(issue)
    owners.hand_over(tx, before, issue)
    _relate(tx, issue, before)
    if issue.budget != before.budget:
        budgets.cap_changed(tx, issue)
    tx.wake_dispatch()
    return pb.UpdateIssueResponse(issue=issue)
