"""Workspaces."""

from sqlalchemy import select

from taskyard.core import access, names, tasks
from taskyard.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.api import checks
from taskyard.task_store.api.callers import DEFAULT_WORKSPACE, Caller, no_workspace, workspace_named
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db import schema
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import workspace_pb2 as pb

_CHANGEABLE = ("paused", "daily_budget")


def _find(tx: Tx, caller: Caller, typed: str) -> pb.Workspace:
    found = workspace_named(tx, typed or caller.workspace_id)
    if not found or (caller.kind != access.OPERATOR and found.id != caller.workspace_id):
        raise no_workspace(typed)
    return found


@rpc
def create_workspace(
    tx: Tx, caller: Caller, request: pb.CreateWorkspaceRequest
) -> pb.CreateWorkspaceResponse:
    workspace = pb.Workspace(name=request.workspace.name)
    if not names.is_name(workspace.name):
        raise InvalidArgument(f"name: {headline(workspace.name)!r} will not do; {names.RULE}.", "BAD_NAME")
    if workspace_named(tx, workspace.name):
        raise AlreadyExists(
            f"The workspace {workspace.name!r} already exists; choose another name.", "NAME_TAKEN"
        )
    checks.copy_fields(request.workspace, workspace, _CHANGEABLE)
    checks.budget("daily_budget", workspace.daily_budget)
    return pb.CreateWorkspaceResponse(workspace=tx.workspaces.add(workspace))


@rpc
def get_workspace(tx: Tx, caller: Caller, request: pb.GetWorkspaceRequest) -> pb.GetWorkspaceResponse:
    return pb.GetWorkspaceResponse(workspace=_find(tx, caller, request.workspace))


@rpc
def list_workspaces(tx: Tx, caller: Caller, request: pb.ListWorkspacesRequest) -> pb.ListWorkspacesResponse:
    visible = [] if caller.kind == access.OPERATOR else [tx.workspaces.c.id == caller.workspace_id]
    found, token = page(tx.workspaces, request, visible)
    return pb.ListWorkspacesResponse(workspaces=found, next_page_token=token)


@rpc
def update_workspace(
    tx: Tx, caller: Caller, request: pb.UpdateWorkspaceRequest
) -> pb.UpdateWorkspaceResponse:
    given = request.workspace
    workspace = _find(tx, caller, given.id or given.name)
    checks.copy_fields(given, workspace, checks.masked_paths(given, request.update_mask, _CHANGEABLE))
    checks.budget("daily_budget", workspace.daily_budget)
    tx.workspaces.updated(workspace)
    tx.wake_dispatch()
    return pb.UpdateWorkspaceResponse(workspace=workspace)


@rpc
def delete_workspace(
    tx: Tx, caller: Caller, request: pb.DeleteWorkspaceRequest
) -> pb.DeleteWorkspaceResponse:
    if not request.workspace:
        raise InvalidArgument("workspace: say which one.")
    workspace = _find(tx, caller, request.workspace)
    if workspace.name == DEFAULT_WORKSPACE:
        raise FailedPrecondition("The workspace `default` cannot be deleted.")
    if tx.tasks.exists(tx.tasks.c.workspace_id == workspace.id, tx.tasks.c.status.in_(tasks.OPEN)):
        raise FailedPrecondition(f"The workspace {workspace.name} has unfinished tasks; cancel them first.")
    tx.flush()
    uploads = select(tx.uploads.c.id).where(tx.uploads.c.workspace_id == workspace.id)
    tx.connection.execute(schema.chunks.delete().where(schema.chunks.c.upload_id.in_(uploads)))
    for journal in (schema.events, schema.logs):
        tx.connection.execute(journal.delete().where(journal.c.workspace_id == workspace.id))
    for records in tx.tables:
        records.purge(records.c.workspace_id == workspace.id)
    tx.workspaces.delete(workspace)
    return pb.DeleteWorkspaceResponse()
