"""Finding all the saved work of an issue: its result, and every branch with changes that the result lacks."""

from collections import defaultdict

from taskyard.core import branches as rules
from taskyard.core import issues, prompts, tasks, times
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.queue.tables import LINES, TASKS
from taskyard.v1.issue_pb2 import Branch, BranchState, Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_MERGE, TASK_SOURCE_REVIEW, TASK_SOURCE_REWIND, Task

_MOST_LISTED = 100  # This keeps the answer small for an issue with a very wide workflow.


def of(tx: Tx, issue: Issue) -> list[Branch]:
    """The issue's result, if it has one, and then its other branches, newest first."""
    result = tx[TASKS].get(issue.work.task_id)
    own = tasks_outside_workflow(tx, issue)
    current_lines = {tasks.lane(task): task.line_id for task in own}
    by_line: dict[str, list[Task]] = defaultdict(list)
    for task in own:
        if issues.adds_to_base(task.work):
            by_line[task.line_id].append(task)

    others = [line for line in by_line.values() if line[-1].work.commit != issue.work.commit]
    taken = _commits_in(tx, result) if result and others else set()
    found = [
        (line[-1], _state(issue, line[-1], current_lines[tasks.lane(line[-1])]))
        for line in others
        if any(issues.adds_to_start(task.work) and task.work.commit not in taken for task in line)
        and line[-1].work.commit not in taken
    ]
    if issue.HasField("plan"):
        unfinished = (
            task for task in driver(tx).unfinished_tasks(tx, issue) if issues.adds_to_base(task.work)
        )
        found += [
            (task, rules.UNDER_WAY if task.status in tasks.OPEN else rules.STOPPED) for task in unfinished
        ]
    found.sort(key=lambda pair: -times.micros(pair[0].create_time))
    first = [describe(result, rules.RESULT)] if result else []
    return first + [describe(task, state) for task, state in found[:_MOST_LISTED]]


def replaced_by_rerun(tx: Tx, task: Task) -> Branch | None:
    """The saved work that rerunning a task would leave behind: the latest of its agent there."""
    if task.source in (TASK_SOURCE_REVIEW, TASK_SOURCE_MERGE):
        return None
    newest = tx[TASKS].first("-created", lane=tasks.lane(task)) or task
    line = tx[LINES].get(newest.line_id)
    maker = tx[TASKS].get(line.work_task_id) if line else None
    return describe(maker, rules.REPLACED) if maker and issues.adds_to_base(maker.work) else None


def tasks_outside_workflow(tx: Tx, issue: Issue) -> list[Task]:
    """The tasks of an issue's assignees and mentions, oldest first."""
    c = TASKS.c
    return tx[TASKS].where(c.issue_id == issue.id, c.source.not_in(tasks.WORKFLOW_SOURCES), order=[c.created])


def answerer(tx: Tx, task: Task) -> Task:
    """The task whose answer describes this one's files. A rewind, or a push of chosen work, has none."""
    earlier_id = task.input_task_ids[0] if task.source == TASK_SOURCE_REWIND else ""
    if task.prompt == prompts.PUBLISH_PROMPT and not task.output:
        earlier_id = task.taken_task_id
    return answerer(tx, earlier) if (earlier := tx[TASKS].get(earlier_id)) else task


def describe(task: Task, state: BranchState.ValueType) -> Branch:
    """A task's work as a branch."""
    branch = Branch(state=state, agent=task.agent, node=task.node, work=task.work)
    branch.unfinished = task.status != tasks.COMPLETED
    if task.HasField("check_result"):
        branch.check_result.CopyFrom(task.check_result)
    for repository in branch.work.repositories:
        repository.task_changes.ClearField("files")
        repository.total_changes.ClearField("files")
    return branch


def _state(issue: Issue, task: Task, current_line_id: str) -> BranchState.ValueType:
    if task.line_id != current_line_id or issues.was_passed_over(issue, task):
        return rules.REPLACED
    if task.status in tasks.OPEN:
        return rules.UNDER_WAY
    return (
        rules.STOPPED if task.status in tasks.STOPPED and issues.is_assignees(issue, task) else rules.SEPARATE
    )


def _commits_in(tx: Tx, result: Task) -> set[str]:
    """The commits of the result's task, and of all the tasks that it builds on."""
    seen, frontier = {result.id: result}, [result]
    while frontier:
        frontier = tx[TASKS].load({each for task in frontier for each in task.input_task_ids} - seen.keys())
        seen |= {task.id: task for task in frontier}
    return {task.work.commit for task in seen.values()}
