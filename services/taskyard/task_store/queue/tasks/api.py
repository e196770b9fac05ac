"""The calls on single tasks. Lists of them are filtered by issues and chats, so they are in `views`."""

from taskyard.core import limits
from taskyard.core import tasks as rules
from taskyard.core.errors import FailedPrecondition, InvalidArgument, TaskyardError
from taskyard.core.text import headline
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.calls import checks, etags
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db import trash
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import CLAIMS, LINES, TASKS, UPLOADS, log_batches
from taskyard.task_store.queue.tasks import checkpoints, lifecycle, outcomes
from taskyard.task_store.queue.tasks.queries import find_task
from taskyard.v1 import task_pb2 as pb

etags.cover(pb.Task, ["priority"])


@rpc
def submit_task(tx: Tx, caller: Caller, request: pb.SubmitTaskRequest) -> pb.SubmitTaskResponse:
    """Queue a task that belongs to no issue or chat."""
    return pb.SubmitTaskResponse(task=lifecycle.queue(tx, _requested_task(tx, caller, request)))


@rpc
def batch_create_tasks(
    tx: Tx, caller: Caller, request: pb.BatchCreateTasksRequest
) -> pb.BatchCreateTasksResponse:
    """Queue several tasks. If one is refused, the error says which, and none is queued."""
    if not 0 < (count := len(request.requests)) <= limits.TASKS_PER_BATCH:
        raise InvalidArgument(
            f"requests: a batch has from 1 to {limits.TASKS_PER_BATCH:,} tasks, not {count:,}."
        )
    tasks = []
    for index, each in enumerate(request.requests):
        try:
            if each.request_id:
                raise InvalidArgument("request_id: give one for the whole batch instead.")
            tasks.append(_requested_task(tx, caller, each))
        except TaskyardError as error:
            raise type(error)(f"requests[{index}]: {error.message}", error.reason) from error
    # The answer repeats the tasks, and must fit a stock gRPC client.
    checks.size("requests", sum(task.ByteSize() for task in tasks), limits.PAGE_BYTES)
    return pb.BatchCreateTasksResponse(tasks=[lifecycle.queue(tx, task) for task in tasks])


def _requested_task(tx: Tx, caller: Caller, request: pb.SubmitTaskRequest) -> pb.Task:
    checks.text("prompt", request.prompt, limits.PROMPT_BYTES, required=True)
    checks.priority(request.priority)
    return pb.Task(
        workspace_id=caller.workspace_id,
        agent=agents.CATALOG.find(tx, caller.workspace_id, request.agent).name,
        source=pb.TASK_SOURCE_SUBMIT,
        title=headline(request.prompt),
        prompt=request.prompt,
        priority=request.priority,
        repositories=repositories.resolve(tx, caller.workspace_id, request.repositories),
    )


@rpc
def get_task(tx: Tx, caller: Caller, request: pb.GetTaskRequest) -> pb.GetTaskResponse:
    """Give one task."""
    return pb.GetTaskResponse(task=find_task(tx, caller.workspace_id, request.task))


@rpc
def update_task(tx: Tx, caller: Caller, request: pb.UpdateTaskRequest) -> pb.UpdateTaskResponse:
    """Change a task's priority."""
    task = find_task(tx, caller.workspace_id, request.task.id)
    checks.copy_fields(
        request.task, task, checks.masked_paths(request.task, request.update_mask, ["priority"])
    )
    checks.priority(task.priority)
    tx[TASKS].updated(task)
    tx.wake_dispatch()
    return pb.UpdateTaskResponse(task=task)


@rpc
def cancel_task(tx: Tx, caller: Caller, request: pb.CancelTaskRequest) -> pb.CancelTaskResponse:
    """Cancel an unfinished task. Cancelling it again changes nothing."""
    task = find_task(tx, caller.workspace_id, request.task)
    if task.status != rules.CANCELLED:
        outcomes.cancel(tx, task, f"It was cancelled by {caller.name}.")
    return pb.CancelTaskResponse(task=task)


@rpc
def delete_task(tx: Tx, caller: Caller, request: pb.DeleteTaskRequest) -> pb.DeleteTaskResponse:
    """Delete a finished task that belongs to no issue or chat, with its log and its checkpoints."""
    task = find_task(tx, caller.workspace_id, request.task)
    if task.status in rules.OPEN or tx[CLAIMS].first(task_id=task.id):
        raise FailedPrecondition("The task has not finished; cancel it, and wait for its tool to end.")
    if task.issue_id or task.chat_id:
        raise FailedPrecondition(
            "The task is part of the history of an issue or a chat, which later work builds on."
        )
    checkpoints.discard(tx, tx[UPLOADS].by(task_id=task.id))
    trash.put(tx, log_batches.c.task_id, task.id)
    tx[LINES].purge(LINES.c.id == task.line_id)
    tx[TASKS].delete(task)
    return pb.DeleteTaskResponse()
