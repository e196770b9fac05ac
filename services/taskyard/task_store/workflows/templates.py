"""Workflows as records."""

from taskyard.core.errors import InvalidArgument
from taskyard.task_store.access.references import show_missing, used_by
from taskyard.task_store.access.tables import AGENTS, PEOPLE
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.workflows.flow import problems_of
from taskyard.task_store.workflows.tables import WORKFLOWS
from taskyard.v1 import workflow_pb2 as pb

_MOST_PROBLEMS = 100


def _prepare(tx: Tx, workflow: pb.Workflow) -> None:
    if problems := problems_of(tx, workflow):
        raise InvalidArgument(problems[0].message, "INVALID_WORKFLOW")
    if (workflow.approvers or workflow.exclude_author) and not workflow.approval:
        raise InvalidArgument("approval: set it, since `approvers` and `exclude_author` say who may give it.")
    workflow.ClearField("missing")


CATALOG = Catalog(
    WORKFLOWS,
    ("description", "nodes", "edges", "max_parallel", "approval", "approvers", "exclude_author"),
    _prepare,
)


@rpc
def create_workflow(tx: Tx, caller: Caller, request: pb.CreateWorkflowRequest) -> pb.CreateWorkflowResponse:
    """Store a new workflow, if it is valid."""
    return pb.CreateWorkflowResponse(workflow=CATALOG.create(tx, caller.workspace_id, request.workflow))


@rpc
def get_workflow(tx: Tx, caller: Caller, request: pb.GetWorkflowRequest) -> pb.GetWorkflowResponse:
    """Give one workflow."""
    workflow = CATALOG.find(tx, caller.workspace_id, request.workflow)
    response = pb.GetWorkflowResponse(
        workflow=workflow, used_by=used_by(tx, caller.workspace_id, "workflow", workflow.name)
    )
    show_missing(tx, [response.workflow], [AGENTS, PEOPLE])
    return response


@rpc
def list_workflows(tx: Tx, caller: Caller, request: pb.ListWorkflowsRequest) -> pb.ListWorkflowsResponse:
    """Give a page of workflows, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    response = pb.ListWorkflowsResponse(workflows=found, next_page_token=token)
    show_missing(tx, response.workflows, [AGENTS, PEOPLE])
    return response


@rpc
def update_workflow(tx: Tx, caller: Caller, request: pb.UpdateWorkflowRequest) -> pb.UpdateWorkflowResponse:
    """Change a workflow. Issues that have started keep their own copy."""
    workflow = CATALOG.update(tx, caller.workspace_id, request.workflow, request.update_mask)
    return pb.UpdateWorkflowResponse(workflow=workflow)


@rpc
def delete_workflow(tx: Tx, caller: Caller, request: pb.DeleteWorkflowRequest) -> pb.DeleteWorkflowResponse:
    """Delete a workflow. Issues that have started keep their own copy."""
    workflow = CATALOG.find(tx, caller.workspace_id, request.workflow)
    tx[WORKFLOWS].delete(workflow)
    return pb.DeleteWorkflowResponse(used_by=used_by(tx, caller.workspace_id, "workflow", workflow.name))


@rpc
def validate_workflow(
    tx: Tx, caller: Caller, request: pb.ValidateWorkflowRequest
) -> pb.ValidateWorkflowResponse:
    """List what is wrong with a workflow, without storing it."""
    workflow = pb.Workflow()
    workflow.CopyFrom(request.workflow)
    workflow.ClearField("missing")
    workflow.workspace_id = caller.workspace_id
    return pb.ValidateWorkflowResponse(problems=problems_of(tx, workflow)[:_MOST_PROBLEMS])
