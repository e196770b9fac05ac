"""Workspaces."""

from taskyard.core import dependencies, names
from taskyard.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.access.callers import DEFAULT_WORKSPACE, no_workspace, workspace_named
from taskyard.task_store.access.facts import RunsStopped, WorkspaceDeleted
from taskyard.task_store.access.tables import CREDENTIALS, SIGN_INS, WORKSPACES
from taskyard.task_store.calls import checks, etags
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc, rpc_across_workspaces
from taskyard.task_store.db import trash
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.schema import metadata
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import config_pb2
from taskyard.v1 import workspace_pb2 as pb

_CHANGEABLE = ("paused", "daily_budget", "max_open_reviews")

etags.cover(pb.Workspace, _CHANGEABLE)


def _check(workspace: pb.Workspace) -> None:
    checks.budget("daily_budget", workspace.daily_budget)
    most = dependencies.HIGHEST_REVIEW_LIMIT
    if not 0 <= workspace.max_open_reviews <= most:
        raise InvalidArgument(f"max_open_reviews: it must be from 1 to {most:,}, or 0 for no limit.")


def _find(tx: Tx, caller: Caller, typed: str) -> pb.Workspace:
    found = workspace_named(tx, typed or caller.workspace_id)
    if not found or (not caller.in_every_workspace and found.id != caller.workspace_id):
        raise no_workspace(typed)
    return found


@rpc_across_workspaces
def create_workspace(
    tx: Tx, caller: Caller, request: pb.CreateWorkspaceRequest
) -> pb.CreateWorkspaceResponse:
    """Store a new workspace."""
    workspace = pb.Workspace(name=request.workspace.name)
    if not names.is_name(workspace.name):
        raise InvalidArgument(f"name: {headline(workspace.name)!r} will not do; {names.RULE}.", "BAD_NAME")
    if workspace_named(tx, workspace.name):
        raise AlreadyExists(
            f"The workspace {workspace.name!r} already exists; choose another name.", "NAME_TAKEN"
        )
    checks.copy_fields(request.workspace, workspace, _CHANGEABLE)
    _check(workspace)
    return pb.CreateWorkspaceResponse(workspace=tx[WORKSPACES].add(workspace))


@rpc
def get_workspace(tx: Tx, caller: Caller, request: pb.GetWorkspaceRequest) -> pb.GetWorkspaceResponse:
    """Give one workspace; by default, the caller's."""
    return pb.GetWorkspaceResponse(workspace=_find(tx, caller, request.workspace))


@rpc
def list_workspaces(tx: Tx, caller: Caller, request: pb.ListWorkspacesRequest) -> pb.ListWorkspacesResponse:
    """Give all workspaces to an operator and to the connector, and to anyone else their own."""
    visible = [] if caller.in_every_workspace else [WORKSPACES.c.id == caller.workspace_id]
    found, token = page(tx[WORKSPACES], request, visible)
    return pb.ListWorkspacesResponse(workspaces=found, next_page_token=token)


@rpc_across_workspaces
def update_workspace(
    tx: Tx, caller: Caller, request: pb.UpdateWorkspaceRequest
) -> pb.UpdateWorkspaceResponse:
    """Pause or resume a workspace, or change its limits."""
    given = request.workspace
    workspace = _find(tx, caller, given.id or given.name)
    checks.copy_fields(given, workspace, checks.masked_paths(given, request.update_mask, _CHANGEABLE))
    _check(workspace)
    if request.stop_runs and not workspace.paused:
        raise InvalidArgument("stop_runs: pause the workspace too, or its runs would start again at once.")
    workspace.runs_stopped = workspace.paused and (request.stop_runs or workspace.runs_stopped)
    tx[WORKSPACES].updated(workspace)
    if request.stop_runs:
        tx.announce(RunsStopped(workspace))
    tx.wake_dispatch()
    return pb.UpdateWorkspaceResponse(workspace=workspace)


def put_limits(tx: Tx, workspace_id: str, given: pb.Workspace) -> config_pb2.Applied:
    """Replace a workspace's limits with those of a document."""
    if given.paused:
        raise InvalidArgument("paused: a pause is no part of a set-up; remove it.")
    workspace = tx[WORKSPACES][workspace_id]
    result = config_pb2.Applied(
        kind="Workspace", name=workspace.name, outcome=config_pb2.APPLY_OUTCOME_UNCHANGED
    )
    if (given.daily_budget, given.max_open_reviews) != (workspace.daily_budget, workspace.max_open_reviews):
        checks.copy_fields(given, workspace, ["daily_budget", "max_open_reviews"])
        _check(workspace)
        tx[WORKSPACES].updated(workspace)
        tx.wake_dispatch()
        result.outcome = config_pb2.APPLY_OUTCOME_UPDATED
    return result


@rpc_across_workspaces
def delete_workspace(
    tx: Tx, caller: Caller, request: pb.DeleteWorkspaceRequest
) -> pb.DeleteWorkspaceResponse:
    """Delete a workspace. Nobody can reach it from now on, and its rows go to the trash."""
    if not request.workspace:
        raise InvalidArgument("workspace: say which one.")
    workspace = _find(tx, caller, request.workspace)
    if workspace.name == DEFAULT_WORKSPACE:
        raise FailedPrecondition("The workspace `default` cannot be deleted.")
    tx.announce(WorkspaceDeleted(workspace))
    tx[CREDENTIALS].purge(CREDENTIALS.c.workspace_id == workspace.id)
    tx[SIGN_INS].purge(SIGN_INS.c.workspace_id == workspace.id)
    tx[WORKSPACES].delete(workspace)
    for table in metadata.tables.values():
        if "workspace_id" in table.c:
            trash.put(tx, table.c.workspace_id, workspace.id)
    return pb.DeleteWorkspaceResponse()
