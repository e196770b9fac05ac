"""Filing many issues with their dependencies, all or none."""

import contextlib
import graphlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from taskyard.core import issues as rules
from taskyard.core import limits
from taskyard.core.dependencies import ref
from taskyard.core.errors import InvalidArgument, TaskyardError
from taskyard.core.text import headline
from taskyard.task_store.access import agents
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.commits import Undo
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import api, assignee, blocking, relations, sub_issues, tries
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.tables import ISSUES
from taskyard.v1 import issue_pb2 as pb


@dataclass
class _Filed:
    """An entry, and the issue that it has become."""

    position: int
    entry: pb.ImportEntry
    issue: pb.Issue
    existed: bool


@rpc
def import_issues(tx: Tx, caller: Caller, request: pb.ImportIssuesRequest) -> pb.ImportIssuesResponse:
    """File the entries as drafts in their order, then relate them, and only then start them."""
    if len(request.entries) > limits.IMPORTED_ISSUES:
        raise InvalidArgument(f"entries: import at most {limits.IMPORTED_ISSUES:,} at a time.", "TOO_LARGE")
    filed = [_file(tx, caller, position, entry) for position, entry in enumerate(request.entries, 1)]
    new, by_name = [each for each in filed if not each.existed], _by_name(filed)
    for each in new:
        with _naming(each.position, each.entry):
            issue, entry, first = each.issue, each.entry, new[0].issue
            issue.after.extend(_find(tx, first, by_name, "after", typed) for typed in entry.after)
            issue.parent = _find(tx, first, by_name, "parent", entry.parent) if entry.parent else 0
            relations.store(tx, issue, pb.Issue())
    labels = {each.issue.id: repr(_label(each.entry)) for each in new}
    relations.check_shape(tx, [each.issue for each in new], lambda it: labels.get(it.id, f"#{it.number}"))
    for each in _sources_first(new):
        with _naming(each.position, each.entry):
            relations.inherit_repositories(tx, each.issue)
            api.prepare(tx, each.issue)
            tx[ISSUES].save(each.issue)
    for each in new:
        with _naming(each.position, each.entry):
            sub_issues.parent_changed(tx, each.issue, "")
            blocking.refresh(tx, each.issue)
            _start(tx, caller, each.issue, each.entry.issue)
    results = (pb.Imported(name=e.entry.name, issue=ref(e.issue), existed=e.existed) for e in filed)
    response = pb.ImportIssuesResponse(results=results)
    if request.validate_only:
        raise Undo(response.SerializeToString())
    return response


def _label(entry: pb.ImportEntry) -> str:
    return headline(entry.name or entry.issue.key or entry.issue.title, 60)


@contextlib.contextmanager
def _naming(position: int, entry: pb.ImportEntry) -> Iterator[None]:
    """Have an error say which entry it is about."""
    try:
        yield
    except TaskyardError as error:
        raise InvalidArgument(
            f"Entry {position} ({_label(entry)!r}): {error.message}", error.reason
        ) from error


def _file(tx: Tx, caller: Caller, position: int, entry: pb.ImportEntry) -> _Filed:
    with _naming(position, entry):
        api.refuse_two_drivers(entry.issue)
        if entry.issue.after or entry.issue.parent:
            raise InvalidArgument("issue: give `after` and `parent` in the entry, and not in its issue.")
        request = pb.CreateIssueRequest(issue=entry.issue)
        for field in ("assignee", "tries"):
            request.issue.ClearField(field)
        answer = api.create_issue(tx, caller, request)
        return _Filed(position, entry, tx[ISSUES][answer.issue.id], answer.existed)


def _by_name(filed: Sequence[_Filed]) -> dict[str, _Filed]:
    """The entries by their names and their keys, in any letter case."""
    found: dict[str, _Filed] = {}
    for each in filed:
        for name in filter(None, (each.entry.name.strip(), each.issue.key)):
            if (other := found.setdefault(name.casefold(), each)) is not each:
                with _naming(each.position, each.entry):
                    raise InvalidArgument(f"entry {other.position} is called {headline(name)!r} too.")
    return found


def _find(tx: Tx, first: pb.Issue, by_name: dict[str, _Filed], field: str, typed: str) -> int:
    """The number of the issue that is meant: an entry, or else one before `first` by key or number."""
    typed = typed.strip()
    if entry := by_name.get(typed.casefold()):
        return entry.issue.number
    if keyed := tx[ISSUES].first(workspace_id=first.workspace_id, import_key=typed):
        return keyed.number
    # Which numbers the entries get depends on what others have filed, so no entry is named by its number.
    if (number := re.fullmatch("#?([0-9]{1,15})", typed)) and 0 < int(number[1]) < first.number:
        return int(number[1])
    raise InvalidArgument(
        f"{field}: {headline(typed)!r} is neither an entry's name, nor an existing issue's key or number."
    )


def _sources_first(new: Sequence[_Filed]) -> Iterator[_Filed]:
    """The entries without repositories, each after those from which it may take some."""
    bare = {each.issue.number: each for each in new if not each.issue.repositories}
    order = graphlib.TopologicalSorter(
        {number: [it.issue.parent] if it.issue.parent else it.issue.after for number, it in bare.items()}
    )
    # A parent may come after its own sub-issue. If neither names a repository, neither has one to give.
    with contextlib.suppress(graphlib.CycleError):
        order.prepare()
    while ready := order.get_ready():
        yield from (bare[number] for number in ready if number in bare)
        order.done(*ready)


def _start(tx: Tx, caller: Caller, issue: pb.Issue, given: pb.Issue) -> None:
    if given.tries:
        issue.tries.extend(tries.agents_to_try(tx, caller, given))
        tries.start(tx, issue)
    elif given.assignee:
        assignee.assign(tx, issue, agents.CATALOG.find(tx, issue.workspace_id, given.assignee).name)
    elif issue.workflow:
        driver(tx).start(tx, issue)
        if issue.status == rules.ERROR:
            raise InvalidArgument(f"workflow: {issue.error_message}")
