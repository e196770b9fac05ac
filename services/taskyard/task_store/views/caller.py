"""Tells a caller who it is."""

from importlib.metadata import version

from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.v1 import token_pb2 as pb

_VERSION = version("taskyard")


@rpc
def get_caller(tx: Tx, caller: Caller, request: pb.GetCallerRequest) -> pb.GetCallerResponse:
    """Say what the call's token proves and, for an agent, what it works on."""
    response = pb.GetCallerResponse(
        kind=caller.kind,
        name=caller.name,
        person=caller.person,
        workspace=tx[WORKSPACES][caller.workspace_id].name,
        server_version=_VERSION,
    )
    if task := tx[TASKS].get(caller.task_id):
        response.task_id, response.issue_id, response.chat_id = task.id, task.issue_id, task.chat_id
    return response
