"""What happens around the handler of every unary call."""

from typing import Any

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from taskyard.rpc.methods import Method
from taskyard.task_store.calls import etags
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import UNARY
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events import audit
from taskyard.task_store.views import standings

# The callers of these must learn whether they have to wait. Other writes are spared that work in their turn.
_EXPLAINED_WRITES = ("CreateComment", "SteerTask", "PauseTask", "ResumeTask")


def handle(tx: Tx, caller: Caller, method: Method, request: Any) -> bytes:
    """Check an update's etag, run the handler as its caller, audit it, and return its response's bytes."""
    if getattr(request, "etag", ""):
        etags.check(request.etag, _record_to_update(tx, caller, request))
    with tx.acting_as(caller.author):
        response = UNARY[method.name](tx, caller, request)
        if not method.read_only:
            audit.record(tx, caller, method.name, request, response)
    etags.fill_in(response)
    if method.read_only or method.name in _EXPLAINED_WRITES:
        standings.explain(tx, caller.workspace_id, response)
    return response.SerializeToString()


def _first_field(message: Any) -> Any:
    return getattr(message, message.DESCRIPTOR.fields[0].name)


def _record_to_update(tx: Tx, caller: Caller, request: Message) -> Any:
    """Read the record with its `Get` call, whose first field takes the same key as the update."""
    given = _first_field(request)
    key = given.id or getattr(given, "name", "") or str(getattr(given, "number", "") or "")
    method = f"Get{given.DESCRIPTOR.name}"
    getting = given.DESCRIPTOR.file.message_types_by_name[f"{method}Request"]
    return _first_field(UNARY[method](tx, caller, GetMessageClass(getting)(**{getting.fields[0].name: key})))
