"""The list of workflows, and their editor."""

from starlette.requests import Request
from starlette.responses import Response

from taskyard.client.documents import write_documents
from taskyard.core import limits
from taskyard.gateway.api.wire import from_json, read_body
from taskyard.gateway.console.forms import work
from taskyard.gateway.console.page import page
from taskyard.gateway.console.records import names_for
from taskyard.gateway.upstream import Api
from taskyard.v1.token_pb2 import GetCallerRequest
from taskyard.v1.workflow_pb2 import GetWorkflowRequest, ListWorkflowsRequest, Workflow


async def index(request: Request) -> Response:
    """The list of workflows."""
    return await page(request, "workflows.html", workflows=Api(request).all(ListWorkflowsRequest()))


async def edit(request: Request) -> Response:
    """The editor, for a stored workflow or a new one."""
    api, workflow = Api(request), Workflow()
    if request.path_params:
        workflow = (await api.call(GetWorkflowRequest(**request.path_params))).workflow
    names = names_for(api, [work.WORKFLOW, work.NODE, work.REVIEW])
    return await page(request, "workflow.html", workflow=workflow, forms=work, names=names)


async def export(request: Request) -> Response:
    """The editor's workflow, saved or not, as a file for `taskyard apply`."""
    await Api(request).call(GetCallerRequest())  # The token is checked before a large body is parsed.
    workflow = from_json(await read_body(request, limits.MESSAGE_BYTES), Workflow)
    return Response(write_documents([workflow]), media_type="application/yaml")
