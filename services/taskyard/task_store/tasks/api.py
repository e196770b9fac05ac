"""The calls on tasks."""

from sqlalchemy import ColumnElement

from taskyard.core import limits
from taskyard.core import tasks as rules
from taskyard.core.errors import FailedPrecondition
from taskyard.core.text import headline
from taskyard.task_store.api import checks, lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db import schema
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes.fleet import explain_waits
from taskyard.task_store.setup import repositories
from taskyard.task_store.setup.agents import AGENTS
from taskyard.task_store.tasks import checkpoints, lifecycle, outcomes
from taskyard.task_store.threads.chats import CHATS
from taskyard.v1 import task_pb2 as pb


@rpc
def submit_task(tx: Tx, caller: Caller, request: pb.SubmitTaskRequest) -> pb.SubmitTaskResponse:
    checks.text("prompt", request.prompt, limits.PROMPT_BYTES, required=True)
    checks.priority(request.priority)
    task = pb.Task(
        workspace_id=caller.workspace_id,
        agent=AGENTS.find(tx, caller.workspace_id, request.agent).name,
        source=pb.TASK_SOURCE_SUBMIT,
        title=headline(request.prompt),
        prompt=request.prompt,
        priority=request.priority,
        repositories=repositories.resolve(tx, caller.workspace_id, request.repositories),
    )
    return pb.SubmitTaskResponse(task=lifecycle.queue(tx, task))


@rpc
def get_task(tx: Tx, caller: Caller, request: pb.GetTaskRequest) -> pb.GetTaskResponse:
    response = pb.GetTaskResponse(task=lookup.task(tx, caller.workspace_id, request.task))
    explain_waits(tx, caller.workspace_id, [response.task])
    return response


def _conditions(tx: Tx, workspace_id: str, request: pb.ListTasksRequest) -> list[ColumnElement[bool]]:
    c = tx.tasks.c
    conditions = []
    if request.issue:
        conditions.append(c.issue_id == lookup.issue(tx, workspace_id, request.issue).id)
    if request.chat:
        conditions.append(c.chat_id == CHATS.find(tx, workspace_id, request.chat).id)
    if request.step_id:
        step = lookup.by_id(tx.steps, workspace_id, request.step_id)
        conditions += [c.issue_id == (step.issue_id if step else ""), c.step_id == request.step_id]
    conditions = conditions or [
        c.workspace_id == workspace_id
    ]  # the others imply it, and have shorter indexes
    if request.statuses:
        conditions.append(c.status.in_(set(request.statuses)))
    if request.sources:
        conditions.append(c.source.in_(set(request.sources)))
    if request.agent:
        conditions.append(c.agent == folded(request.agent))
    if request.text:
        conditions.append(checks.search(c.search, request.text))
    return conditions


@rpc
def list_tasks(tx: Tx, caller: Caller, request: pb.ListTasksRequest) -> pb.ListTasksResponse:
    found, token = page(tx.tasks, request, _conditions(tx, caller.workspace_id, request), newest_first=True)
    response = pb.ListTasksResponse(tasks=found, next_page_token=token)
    explain_waits(tx, caller.workspace_id, response.tasks)
    return response


@rpc
def update_task(tx: Tx, caller: Caller, request: pb.UpdateTaskRequest) -> pb.UpdateTaskResponse:
    task = lookup.task(tx, caller.workspace_id, request.task.id)
    checks.copy_fields(
        request.task, task, checks.masked_paths(request.task, request.update_mask, ["priority"])
    )
    checks.priority(task.priority)
    tx.tasks.updated(task)
    return pb.UpdateTaskResponse(task=task)


@rpc
def cancel_task(tx: Tx, caller: Caller, request: pb.CancelTaskRequest) -> pb.CancelTaskResponse:
    task = lookup.task(tx, caller.workspace_id, request.task)
    if task.status != rules.CANCELLED:
        outcomes.cancel(tx, task, f"It was cancelled by {caller.name}.")
    return pb.CancelTaskResponse(task=task)


@rpc
def delete_task(tx: Tx, caller: Caller, request: pb.DeleteTaskRequest) -> pb.DeleteTaskResponse:
    task = lookup.task(tx, caller.workspace_id, request.task)
    if task.status in rules.OPEN or tx.claims.first(task_id=task.id):
        raise FailedPrecondition("The task has not finished; cancel it, and wait for its tool to end.")
    if task.issue_id or task.chat_id:
        raise FailedPrecondition(
            "The task is part of the history of an issue or a chat, which later work builds on."
        )
    checkpoints.discard(tx, tx.uploads.by(task_id=task.id))
    tx.connection.execute(schema.logs.delete().where(schema.logs.c.task_id == task.id))
    tx.lines.purge(tx.lines.c.id == task.line_id)
    tx.tasks.delete(task)
    return pb.DeleteTaskResponse()
