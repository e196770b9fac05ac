"""Applying a set-up: many records, all or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from taskyard.core import access, limits
from taskyard.core.errors import InvalidArgument, PermissionDenied, TaskyardError
from taskyard.core.text import headline
from taskyard.task_store.access import (
    agents,
    fallbacks,
    forges,
    people,
    prices,
    repositories,
    skills,
    workspaces,
)
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.autopilots import api as autopilots
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.commits import Undo
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events import notifiers
from taskyard.task_store.workflows import templates
from taskyard.v1 import config_pb2 as pb

# They are applied in this order, since each kind can name those before it.
_CATALOGS: tuple[Catalog[Any], ...] = (
    people.CATALOG,
    prices.CATALOG,
    skills.CATALOG,
    agents.CATALOG,
    forges.CATALOG,
    repositories.CATALOG,
    templates.CATALOG,
    autopilots.CATALOG,
    notifiers.CATALOG,
)


@contextmanager
def _naming(kind: str, name: str) -> Iterator[None]:
    """Say which document an error is about."""
    try:
        yield
    except TaskyardError as error:
        raise InvalidArgument(f"{kind} {headline(name)!r}: {error.message}", error.reason) from error


@rpc
def apply(tx: Tx, caller: Caller, request: pb.ApplyRequest) -> pb.ApplyResponse:
    """Create or replace each record of the documents, or none if one is wrong."""
    if len(request.documents) > limits.APPLY_DOCUMENTS:
        raise InvalidArgument(f"documents: apply at most {limits.APPLY_DOCUMENTS:,} at a time.", "TOO_LARGE")
    if not all(document.WhichOneof("record") for document in request.documents):
        raise InvalidArgument("documents: one holds no record.")
    results: dict[int, pb.Applied] = {}
    for catalog in _CATALOGS:
        seen = set()
        for position, document in enumerate(request.documents):
            if document.WhichOneof("record") != catalog.kind.noun:
                continue
            kind, record = catalog.kind.noun.title(), getattr(document, catalog.kind.noun)
            with _naming(kind, record.name):
                if record.name.lower() in seen:
                    raise InvalidArgument("name: another document has the same one.")
                seen.add(record.name.lower())
                outcome = catalog.put(tx, caller.workspace_id, record)
            if outcome != pb.APPLY_OUTCOME_UNCHANGED and not access.may_call(caller.kind, f"Update{kind}"):
                raise PermissionDenied(f"{kind} {record.name!r}: only an admin may change it.", "NOT_ALLOWED")
            results[position] = pb.Applied(kind=kind, name=record.name, outcome=outcome)
    # An agent may name one that comes after it, so fallbacks are checked last.
    for name in (each.agent.name for each in request.documents if each.agent.fallback):
        with _naming("Agent", name):
            fallbacks.check(tx, agents.CATALOG.find(tx, caller.workspace_id, name))
    results |= _apply_workspace(tx, caller, request)
    response = pb.ApplyResponse(results=[results[position] for position in sorted(results)])
    if request.validate_only:
        raise Undo(response.SerializeToString())
    return response


def _apply_workspace(tx: Tx, caller: Caller, request: pb.ApplyRequest) -> dict[int, pb.Applied]:
    """Apply the document with the workspace's limits, if any. The result is keyed by its position."""
    found = {at: each.workspace for at, each in enumerate(request.documents) if each.HasField("workspace")}
    if len(found) > 1:
        raise InvalidArgument("Workspace: another document has the same kind.")
    with _naming("Workspace", tx[WORKSPACES][caller.workspace_id].name):
        return {at: workspaces.put_limits(tx, caller.workspace_id, given) for at, given in found.items()}
