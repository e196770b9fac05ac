"""Which other tasks' files a task starts from."""

from taskyard.core import issues
from taskyard.task_store.db.kinds import step_id
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import task_pb2 as pb


def step_tasks(tx: Tx, task: pb.Task) -> list[pb.Task]:
    """For a workflow's task, the tasks of the steps that it builds on, reviews or merges."""
    match task.source:
        case pb.TASK_SOURCE_STEP:
            nodes = list(tx.steps[task.step_id].needs)
        case pb.TASK_SOURCE_REVIEW:
            nodes = [task.node]
        case pb.TASK_SOURCE_MERGE:
            nodes = list(tx.issues[task.issue_id].plan.leaves)
        case _:
            return []
    return tx.tasks.load(
        step.task_id for step in tx.steps.load(step_id(task.issue_id, node) for node in nodes)
    )


def starting_point(tx: Tx, task: pb.Task) -> list[str]:
    """The IDs of the tasks whose files it starts from, its own line's first. The first attempt fixes them."""
    if task.attempts or task.source == pb.TASK_SOURCE_RERUN or not (task.issue_id or task.chat_id):
        return list(task.input_task_ids)
    line, issue = tx.lines.get(task.line_id), tx.issues.get(task.issue_id)
    if task.step_id or task.source == pb.TASK_SOURCE_MERGE:
        others = [before.work.task_id for before in step_tasks(tx, task)]
    else:
        others = [issue.work.task_id] if issue else []
    return list(dict.fromkeys(filter(None, [line.work_task_id if line else "", *others])))


def tasks_before(tx: Tx, task: pb.Task) -> list[pb.Task]:
    """Those of them that are on other lines, and so have to be merged in."""
    return [before for before in tx.tasks.load(starting_point(tx, task)) if before.line_id != task.line_id]


def need_files(tx: Tx, task: pb.Task) -> bool:
    """Whether a task without repositories still needs a runtime that handles files."""
    line = tx.lines.get(task.line_id)
    return (
        bool(line and line.has_checkpoints)
        or (task.source == pb.TASK_SOURCE_STEP and bool(tx.steps[task.step_id].check))
        or any(issues.adds_to_base(before.work) for before in tasks_before(tx, task))
    )
