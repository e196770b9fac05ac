"""Setting a line of work to files and a session that a person has chosen, by a rewind or a hand-back.

Each is recorded as a completed task without attempts, which owns a checkpoint. So the next attempt restores
it like any other checkpoint, and a runtime needs to know nothing of how it came about.
"""

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import LINES, TASKS, UPLOADS
from taskyard.task_store.queue.tasks import checkpoints, lifecycle
from taskyard.v1.task_pb2 import Task
from taskyard.v1.work_pb2 import Stretch


def copy_of(tx: Tx, original: Upload) -> Upload:
    """An upload with another's files and session, and no changes of its own. No bytes are copied."""
    copy = Upload(workspace_id=original.workspace_id, checkpoint=original.checkpoint, parent_id=original.id)
    copy.checkpoint.ClearField("parts")
    for part in original.checkpoint.parts:
        if not part.name.startswith("task.") and part.size:
            copy.checkpoint.parts.append(part)
            copy.reuse.parts.add(name=part.name, stretches=[Stretch(size=part.size, offset=0)])
    for share in copy.checkpoint.work.repositories:
        share.start_commit = share.head_commit
        share.ClearField("task_changes")
    return tx[UPLOADS].add(copy)


def record(tx: Tx, task: Task, upload: Upload, line_id: str = "") -> Task:
    """Store the task, and make the upload the latest checkpoint of this line of work, or of a new one."""
    task.id, task.status = new_id(), rules.COMPLETED
    task.line_id = line_id or task.id
    task.end_time.CopyFrom(times.timestamp(tx.now))
    line, checkpoint = lifecycle.line_of(tx, task), upload.checkpoint

    upload.complete = checkpoint.final = True
    checkpoint.id = checkpoint.work.checkpoint_id = new_id()
    checkpoint.workspace_id, checkpoint.line_id, checkpoint.work.task_id = task.workspace_id, line.id, task.id
    checkpoint.attempt.CopyFrom(lifecycle.latest_ref(task))
    checkpoint.create_time.CopyFrom(task.end_time)
    ranks = (times.micros(each.attempt_time) + 1 for each in checkpoints.best_of_line(tx, line.id))
    checkpoint.attempt_time.CopyFrom(times.timestamp(max([tx.stamp(), *ranks])))
    for share in checkpoint.work.repositories:
        share.branch, share.pushed = line.branch, False
        share.pull_request_url = share.pull_request_url if line_id else ""
    tx[UPLOADS].save(upload)

    # No runtime's folder has these files, and nothing that an earlier attempt still reports may replace them.
    line.latest.CopyFrom(checkpoint.attempt)
    line.runtime_id = line.unsaved_message = ""
    line.work_task_id, line.has_checkpoints, line.saved, line.awaits_late_result = task.id, True, True, False
    if checkpoint.session_id:
        line.session_id, line.provider, line.session_notice = checkpoint.session_id, checkpoint.provider, ""
    tx[LINES].save(line)

    task.session_id = line.session_id
    task.work.CopyFrom(checkpoint.work)
    return tx[TASKS].add(task)
