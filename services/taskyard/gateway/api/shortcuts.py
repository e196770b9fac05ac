"""Short routes for the two things that scripts most often do to an issue."""

from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.api.wire import SMALL_BODY_BYTES, from_json, json_response, read_body
from taskyard.gateway.credentials import credentials_of
from taskyard.gateway.upstream import Api
from taskyard.v1.issue_pb2 import RerunIssueRequest, ResumeIssueRequest


async def rerun(request: Request) -> Response:
    """Call RerunIssue, and answer with the new task."""
    api = Api(request)
    order = from_json(await read_body(request, SMALL_BODY_BYTES), RerunIssueRequest)
    order.issue = request.path_params["issue"]
    return json_response((await api.call(order)).task, 202)


async def resume(request: Request) -> Response:
    """Call ResumeIssue in the path's workspace, and answer with the issue."""
    api = Api(request, replace(credentials_of(request), workspace=request.path_params["workspace"]))
    order = from_json(await read_body(request, SMALL_BODY_BYTES), ResumeIssueRequest)
    order.issue = request.path_params["issue"]
    return json_response((await api.call(order)).issue)
