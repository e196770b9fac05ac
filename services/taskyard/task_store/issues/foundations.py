"""Which work of related issues an issue's task is given, and which its files hold already.

Nothing of this is stored. A task's `input_task_ids` name the work that was merged into its files, so walking
them back through the issue's own tasks finds all that those files hold.
"""

from collections.abc import Iterable

from taskyard.core import dependencies as rules
from taskyard.core import issues, times
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import relations
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import checkpoints
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.runtime_stream_pb2 import Foundation
from taskyard.v1.task_pb2 import TASK_SOURCE_REVIEW, Task


def held(tx: Tx, issue: Issue, task_ids: Iterable[str]) -> dict[str, Task]:
    """By the other issue's ID, its task that was last merged into the files of these tasks of an issue."""
    own: dict[str, Task] = {}
    frontier = set(task_ids)
    while found := [task for task in tx[TASKS].load(frontier) if task.issue_id == issue.id]:
        own |= {task.id: task for task in found}
        frontier = {each for task in found for each in task.input_task_ids} - own.keys()
    oldest_first = sorted(own.values(), key=lambda task: times.micros(task.create_time))
    merged = tx[TASKS].load(each for task in oldest_first for each in task.input_task_ids if each not in own)
    return {task.issue_id: task for task in merged}


def lacks(holding: dict[str, Task], other: Issue) -> bool:
    """Whether files that hold this work of other issues are without the present work of one of them."""
    if had := holding.get(other.id):
        return other.HasField("work") and had.work.commit != other.work.commit
    return issues.adds_to_base(other.work)


def complete_inputs(tx: Tx, task: Task, given: list[str]) -> list[str]:
    """The tasks whose files a task starts from: those given, and related issues' work that they lack."""
    issue = tx[ISSUES][task.issue_id]
    if not (issue.after or issue.parent_id or issue.is_split) or task.source == TASK_SOURCE_REVIEW:
        return given
    blockers = relations.blockers(tx, issue)
    # A workflow's merge names the blocker's work that caused it, which may have been replaced since.
    outdated = {each.id for each in tx[TASKS].load(given) if any(each.issue_id == b.id for b in blockers)}
    inputs = [task_id for task_id in given if task_id not in outdated]
    holding = held(tx, issue, inputs)
    family = [*([] if inputs else tx[ISSUES].load([issue.parent_id])), *_completed_sub_issues(tx, issue)]
    inputs += [each.work.task_id for each in family if lacks(holding, each) and not _is_gone(tx, each)]
    starts_from_base = not inputs
    for blocker in blockers:
        is_in_flux = blocker.id in holding and not _is_finished(issue, blocker)
        is_in_base = (starts_from_base and rules.was_merged_on_forge(blocker)) or _is_gone(tx, blocker)
        if lacks(holding, blocker) and not is_in_flux and not is_in_base:
            inputs.append(blocker.work.task_id)
    return inputs


def _completed_sub_issues(tx: Tx, issue: Issue) -> list[Issue]:
    return list(filter(rules.was_completed, relations.sub_issues(tx, issue)))


def _is_finished(issue: Issue, blocker: Issue) -> bool:
    return rules.was_completed(blocker) or (issue.stack and blocker.status == issues.REVIEW_PENDING)


def _is_gone(tx: Tx, other: Issue) -> bool:
    """Whether an issue's work was merged so long ago that only the base branch still has it."""
    work = other.work
    is_merged = not rules.is_unmerged(other) and any(each.url for each in work.repositories)
    return (
        is_merged
        and bool(work.checkpoint_id)
        and not checkpoints.find(tx, other.workspace_id, work.checkpoint_id)
    )


def of(tx: Tx, task: Task, inputs: list[str]) -> list[Foundation]:
    """The work of each blocker that a task with these inputs is built on."""
    issue = tx[ISSUES][task.issue_id]
    if not issue.after:
        return []
    earlier = held(tx, issue, inputs)
    latest = earlier | {each.issue_id: each for each in tx[TASKS].load(inputs)}
    found = []
    for blocker in (each for each in relations.blockers(tx, issue) if each.id in latest):
        foundation = Foundation(issue_number=blocker.number, work=latest[blocker.id].work)
        if (was := earlier.get(blocker.id)) and was is not latest[blocker.id]:
            foundation.replaced.CopyFrom(was.work)
        found.append(foundation)
    return found
