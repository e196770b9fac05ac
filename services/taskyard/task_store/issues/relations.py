"""Setting and reading how issues relate: which come after which, and which are sub-issues of which."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import ColumnElement, exists

from taskyard.core import dependencies as rules
from taskyard.core import issues, tasks
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.core.placement import Wait
from taskyard.internal.v1.records_pb2 import Dependency
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import branches
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import DEPENDENCIES, ISSUES
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.threads import inbox
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_STEP

_MOST_LISTED = 200  # This keeps the answer small for an issue on which very many others wait.
_TASKS_SEARCHED = 20


def dependencies_of(tx: Tx, issue: Issue) -> list[Dependency]:
    """An issue's dependencies on its blockers, in the order in which they were made."""
    return tx[DEPENDENCIES].by("created", issue_id=issue.id) if issue.after else []


def blockers(tx: Tx, issue: Issue) -> list[Issue]:
    """The issues that an issue comes after."""
    return tx[ISSUES].load(each.blocker_id for each in dependencies_of(tx, issue))


def dependents(tx: Tx, blocker: Issue, limit: int | None = None) -> list[Issue]:
    """The issues that come after an issue."""
    found = tx[DEPENDENCIES].by("created", blocker_id=blocker.id, limit=limit)
    return tx[ISSUES].load(each.issue_id for each in found)


def sub_issues(tx: Tx, parent: Issue) -> list[Issue]:
    """An issue's sub-issues, oldest first."""
    return tx[ISSUES].by("created", parent_id=parent.id) if parent.is_split else []


def ancestors(tx: Tx, issue: Issue) -> list[Issue]:
    """An issue's parent, that one's parent, and so on."""
    parent = tx[ISSUES].get(issue.parent_id)
    return [parent, *ancestors(tx, parent)] if parent else []


def is_built_on(issue_id: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that an unfinished issue may yet start from the work of the issue with this ID."""
    other, own = ISSUES.table.alias().c, ISSUES.table.alias().c
    is_open, edge = other.status.not_in([issues.COMPLETED, issues.ARCHIVED]), DEPENDENCIES.c
    return (
        exists().where(edge.blocker_id == issue_id, other.id == edge.issue_id, is_open)
        | exists().where(own.id == issue_id, other.id == own.parent_id, is_open)
        | exists().where(other.parent_id == issue_id, is_open)
    )


def wait_of(tx: Tx, issue: Issue) -> Wait | None:
    """The wait for an issue's blockers, or for the end of the turn that filed it as a sub-issue."""
    if issue.waiting_for:
        awaited = [each for each in blockers(tx, issue) if each.number in issue.waiting_for]
        return rules.blocked(issue, awaited) if awaited else None
    filer = tx[TASKS].get(issue.author.task_id) if issue.parent_id else None
    if filer and filer.issue_id == issue.parent_id and filer.status in tasks.OPEN:
        return rules.parent_at_work(issue)
    return None


def answer_of(tx: Tx, issue: Issue) -> str:
    """What an issue's assignee or last step answered last. A task that only merged is passed over."""
    done = tx[TASKS].by("-created", issue_id=issue.id, status=tasks.COMPLETED, limit=_TASKS_SEARCHED)
    own = (task for task in done if issues.drives(issue, task) or task.source == TASK_SOURCE_STEP)
    last = next((each for each in own if not (each.taken_task_id or each.follows_blockers)), None)
    return branches.answerer(tx, last).output if last else ""


def answers(tx: Tx, issue: Issue) -> list[tuple[Issue, str]]:
    """Each of an issue's blockers, with its answer."""
    return [(blocker, answer_of(tx, blocker)) for blocker in blockers(tx, issue)]


def describe(tx: Tx, issue: Issue) -> None:
    """Fill in the related issues of an issue that is part of a response."""
    issue.blockers.extend(map(rules.ref, blockers(tx, issue)))
    issue.dependents.extend(map(rules.ref, dependents(tx, issue, _MOST_LISTED)))
    issue.sub_issues.extend(map(rules.ref, sub_issues(tx, issue)))
    issue.unmerged_blockers.extend(map(rules.ref, _unmerged_blockers(tx, issue)))


def _unmerged_blockers(tx: Tx, issue: Issue) -> list[Issue]:
    """The issues whose work would land together with this one's. Those that nobody approved come first."""
    found: dict[int, Issue] = {}
    frontier = [issue]
    while frontier and len(found) < _MOST_LISTED:
        below = {each.number: each for above in frontier for each in blockers(tx, above)}
        frontier = [each for each in below.values() if each.number not in found and rules.is_unmerged(each)]
        found |= {each.number: each for each in frontier}
    return sorted(found.values(), key=lambda each: (rules.was_completed(each), each.number))


def inherit_repositories(tx: Tx, issue: Issue) -> None:
    """Give an issue that names no repository those of its parent, or else those of its blockers."""
    for numbers in ([issue.parent] if issue.parent else [], issue.after[: rules.MOST_BLOCKERS]):
        if not issue.repositories:
            sources = (find_issue(tx, issue.workspace_id, str(number)) for number in numbers)
            refs = {ref.url: ref for source in sources for ref in source.repositories}
            issue.repositories.extend(refs.values())


def store(tx: Tx, issue: Issue, before: Issue) -> None:
    """Check and store what has changed in a filed issue's `after` and `parent`. Cycles are not looked for."""
    issue.after[:] = list(dict.fromkeys(issue.after))
    if issue.after != before.after:
        _store_blockers(tx, issue)
    if issue.parent != before.parent:
        parent = find_issue(tx, issue.workspace_id, str(issue.parent)) if issue.parent else None
        if parent:
            _check_parent(tx, parent)
            parent.is_split = True
            tx[ISSUES].save(parent)
        issue.parent_id = parent.id if parent else ""
    tx[ISSUES].save(issue)


def _store_blockers(tx: Tx, issue: Issue) -> None:
    if len(issue.after) > rules.MOST_BLOCKERS:
        raise InvalidArgument(f"after: name at most {rules.MOST_BLOCKERS} issues.")
    wanted = [find_issue(tx, issue.workspace_id, str(number)).id for number in issue.after]
    stored = {each.blocker_id: each for each in tx[DEPENDENCIES].by(issue_id=issue.id)}
    for blocker_id in stored.keys() - set(wanted):
        tx[DEPENDENCIES].delete(stored[blocker_id])
        inbox.dealt_with(tx, subject_id=stored[blocker_id].id)
    for blocker_id in (each for each in wanted if each not in stored):
        dependency = Dependency(workspace_id=issue.workspace_id, issue_id=issue.id, blocker_id=blocker_id)
        tx[DEPENDENCIES].add(dependency)


def _check_parent(tx: Tx, parent: Issue) -> None:
    if parent.status == issues.ARCHIVED:
        raise FailedPrecondition(f"parent: issue {parent.number} is archived.")
    if tx[ISSUES].count(ISSUES.c.parent_id == parent.id) >= rules.MOST_SUB_ISSUES:
        raise FailedPrecondition(
            f"parent: issue {parent.number} has {rules.MOST_SUB_ISSUES} sub-issues, which is the most."
        )


def check_shape(
    tx: Tx, changed: Sequence[Issue], name: Callable[[Issue], str] = lambda issue: str(issue.number)
) -> None:
    """Refuse a cycle through any of these issues, and sub-issues that are nested too deeply."""
    found = {issue.id: issue for issue in changed}
    waits_for: dict[str, list[str]] = {}
    frontier = list(found)
    while frontier:
        waits_for |= {issue_id: [] for issue_id in frontier}
        edges = list(_edges_from(tx, frontier))
        for issue_id, awaited_id in edges:
            waits_for[issue_id].append(awaited_id)
        frontier = list({awaited_id for _, awaited_id in edges} - waits_for.keys())
    if cycle := rules.find_cycle(waits_for):
        raise _cycle_error(tx[ISSUES].load(cycle[:-1]), found, name)
    for issue in (each for each in changed if each.parent_id):
        if len(ancestors(tx, issue)) + _height(tx, issue) > rules.DEEPEST_NESTING:
            raise InvalidArgument(
                f"parent: sub-issues nest at most {rules.DEEPEST_NESTING} deep, and {name(issue)} would not."
            )


def _edges_from(tx: Tx, issue_ids: list[str]) -> Iterable[tuple[str, str]]:
    """Each of these issues with each that it waits for: its blockers and its sub-issues."""
    for each in tx[DEPENDENCIES].where(DEPENDENCIES.c.issue_id.in_(issue_ids)):
        yield each.issue_id, each.blocker_id
    for child in tx[ISSUES].where(ISSUES.c.parent_id.in_(issue_ids)):
        yield child.parent_id, child.id


def _height(tx: Tx, issue: Issue) -> int:
    return max((1 + _height(tx, child) for child in sub_issues(tx, issue)), default=0)


def _cycle_error(
    cycle: list[Issue], changed: dict[str, Issue], name: Callable[[Issue], str]
) -> InvalidArgument:
    first = min(range(len(cycle)), key=lambda at: (cycle[at].id not in changed, cycle[at].number))
    path = [*cycle[first:], *cycle[: first + 1]]
    has_parent = any(each.parent_id == cycle[at - 1].id for at, each in enumerate(cycle))
    note = " A parent waits for its sub-issues." if has_parent else ""
    arrows = " -> ".join(map(name, path))
    return InvalidArgument(
        f"That would make a cycle, in which each issue waits for the next: {arrows}.{note}", "CYCLE"
    )
