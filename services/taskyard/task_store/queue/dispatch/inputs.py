"""Which other tasks' files a task starts from."""

from taskyard.core import issues
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.queue.tables import LINES, TASKS, UPLOADS
from taskyard.task_store.queue.tasks import checkpoints
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.runtime_stream_pb2 import Foundation
from taskyard.v1.work_pb2 import Work


def starting_point(tx: Tx, task: pb.Task) -> list[str]:
    """The IDs of the tasks whose files it starts from, its own line's first. The first attempt fixes them."""
    task_ids, source = list(task.input_task_ids), source_of(tx, task)
    if task.attempts:
        return task_ids
    if task.source != pb.TASK_SOURCE_RERUN:
        line = tx[LINES].get(task.line_id)
        task_ids = [line.work_task_id if line else "", *source.builds_on(tx, task)]
    return source.complete_inputs(tx, task, list(dict.fromkeys(filter(None, task_ids))))


def foundations(tx: Tx, task: pb.Task) -> list[Foundation]:
    """The work of other issues that the task is built on."""
    return source_of(tx, task).foundations(tx, task, starting_point(tx, task)) if task.issue_id else []


def tasks_before(tx: Tx, task: pb.Task) -> list[pb.Task]:
    """The tasks of its starting point that are on other lines of work, and so have to be merged in."""
    return [before for before in tx[TASKS].load(starting_point(tx, task)) if before.line_id != task.line_id]


def need_files(tx: Tx, task: pb.Task) -> bool:
    """Whether a task without repositories still needs a runtime that handles files."""
    line = tx[LINES].get(task.line_id)
    return (
        bool(line and line.has_checkpoints)
        or bool(source_of(tx, task).terms(tx, task).check)
        or any(issues.adds_to_base(before.work) for before in tasks_before(tx, task))
    )


def stored_work(tx: Tx, task: pb.Task) -> list[Work]:
    """All the work that a runtime may have to restore or merge for the task."""
    line = tx[LINES].get(task.line_id)
    own = checkpoints.best_of_line(tx, line.id) if line and line.has_checkpoints else []
    return [each.work for each in own] + [before.work for before in tasks_before(tx, task)]


def have_expired(tx: Tx, task: pb.Task) -> bool:
    """Whether the task goes on from earlier work of its line, whose checkpoints have all been deleted."""
    line = tx[LINES].get(task.line_id)
    if not (line and line.has_checkpoints and (earlier := tx[TASKS].get(line.work_task_id))):
        return False
    if not issues.adds_to_base(earlier.work) or source_of(tx, task).terms(tx, task).review_only:
        return False
    return not tx[UPLOADS].first(line_id=line.id)
