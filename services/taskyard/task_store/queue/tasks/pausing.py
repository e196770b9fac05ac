"""Pausing and resuming one task, and having its files stored while it runs."""

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.core.errors import FailedPrecondition
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import commands
from taskyard.task_store.queue.tables import LINES, PRESENCES, TASKS
from taskyard.task_store.queue.tasks import lifecycle, outcomes
from taskyard.task_store.queue.tasks.queries import find_task
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.common_pb2 import Author
from taskyard.v1.runtime_stream_pb2 import CheckpointNow, Command, Pause


def pause(tx: Tx, task: pb.Task, author: Author) -> None:
    """Keep an unfinished task, and the later ones on its line of work, from running until it is resumed."""
    rules.require_unfinished(task, "paused")
    if task.HasField("pause"):
        return
    task.pause.CopyFrom(pb.TaskPause(author=author, create_time=times.timestamp(tx.now)))
    line = lifecycle.line_of(tx, task)
    line.paused_task_ids.append(task.id)
    tx[LINES].save(line)
    tx[TASKS].updated(task, why := f"It was paused by {author.name}.")
    # A run that waits for an offline runtime has its newest files there, so it is stopped when that returns.
    if task.status in rules.LIVE and tx[PRESENCES][task.attempts[-1].runtime_id].online:
        stop_run(tx, task, why)


def stop_run(tx: Tx, task: pb.Task, why: str) -> None:
    """End a task's live attempt at no cost, and have its files and session stored just as they are.

    The cancel that follows the command is for older runtimes, which commit the files before they store them.
    """
    commands.give(tx, task, Command(pause=Pause(reason=why)))
    outcomes.suspend(tx, task, why)


def resume(tx: Tx, task: pb.Task, author: Author) -> None:
    """Let a paused task run again, on any suitable runtime."""
    task.ClearField("pause")
    line = tx[LINES][task.line_id]
    line.paused_task_ids.remove(task.id)
    tx[LINES].save(line)
    if task.status == rules.QUEUED:
        task.queue_time.CopyFrom(times.timestamp(tx.now))
    tx[TASKS].updated(task, f"It was resumed by {author.name}.")
    tx.wake_dispatch()


def request_checkpoint(tx: Tx, task: pb.Task) -> bool:
    """Ask a running task's runtime to store its files now. False if it cannot be asked.

    The request has been met when the attempt's `saved_time` reaches this transaction's time.
    """
    if task.status != rules.RUNNING or not tx[PRESENCES][task.attempts[-1].runtime_id].online:
        return False
    return commands.give(tx, task, Command(checkpoint=CheckpointNow(request_time=times.timestamp(tx.now))))


@rpc
def pause_task(tx: Tx, caller: Caller, request: pb.PauseTaskRequest) -> pb.PauseTaskResponse:
    """Pause an unfinished task. Pausing it again changes nothing."""
    pause(tx, task := find_task(tx, caller.workspace_id, request.task), caller.author)
    return pb.PauseTaskResponse(task=task)


@rpc
def resume_task(tx: Tx, caller: Caller, request: pb.ResumeTaskRequest) -> pb.ResumeTaskResponse:
    """Resume a paused task."""
    task = find_task(tx, caller.workspace_id, request.task)
    rules.require_unfinished(task, "resumed")
    if not task.HasField("pause"):
        raise FailedPrecondition(f"Task {task.id[:8]} is not paused.", "NOT_PAUSED")
    resume(tx, task, caller.author)
    return pb.ResumeTaskResponse(task=task)


@rpc
def checkpoint_task(tx: Tx, caller: Caller, request: pb.CheckpointTaskRequest) -> pb.CheckpointTaskResponse:
    """Have a running task's files and session stored now."""
    task = find_task(tx, caller.workspace_id, request.task)
    response = pb.CheckpointTaskResponse(task=task)
    if request_checkpoint(tx, task):
        response.request_time.CopyFrom(times.timestamp(tx.now))
    elif task.status == rules.RUNNING:
        attempt = task.attempts[-1]
        why = "is of an earlier release" if tx[PRESENCES][attempt.runtime_id].online else "is offline"
        response.warning = f"Runtime {attempt.runtime_name} {why}, so its newest files cannot be fetched."
    return response
