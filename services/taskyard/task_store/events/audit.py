"""The audit: who made which call, on what. It is written in the commit of the change, and kept for good."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError, Message
from sqlalchemy import select

from taskyard.core import access, times
from taskyard.core.enums import word
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db import paging
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events.tables import audit
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.v1 import event_pb2 as pb
from taskyard.v1.config_pb2 import Document
from taskyard.v1.issue_pb2 import Issue

_APPLIED_KINDS = {field.message_type for field in Document.DESCRIPTOR.fields}


def record(tx: Tx, caller: Caller, method: str, request: Any, response: Message) -> None:
    """Add the entries for a call that has just been handled. They name fields, and never hold values."""
    if method in access.NOT_AUDITED or not caller.workspace_id:
        return
    for subject in _subjects(method, tx.changed_records, response):
        entry = pb.AuditEntry(actor=tx.actor, method=method, detail=_detail(request))
        if subject is not None:
            _describe(tx, entry, subject)
        row = {"actor": folded(tx.actor.name), "issue_id": entry.issue_id or None}
        tx.append(audit, {"workspace_id": caller.workspace_id, **row, "body": entry.SerializeToString()})


def _subjects(method: str, changed: Sequence[Any], response: Any) -> list[Any]:
    """The records that a call was about. It may have changed many others as a consequence."""
    if method == "Apply":
        return list({each.id: each for each in changed if each.DESCRIPTOR in _APPLIED_KINDS}.values())
    if method == "ImportIssues":
        filed = {each.issue.number for each in response.results if not each.existed}
        return list(
            {each.id: each for each in changed if isinstance(each, Issue) and each.number in filed}.values()
        )
    answered = [value for _, value in response.ListFields() if hasattr(value, "id")]
    named = [each for each in (*answered, *changed) if each.DESCRIPTOR.name in method]
    return [*named, *answered, *changed, None][:1]


def _describe(tx: Tx, entry: pb.AuditEntry, subject: Any) -> None:
    kind = subject.DESCRIPTOR.name.lower()
    entry.record_id = subject.id
    entry.issue_id = subject.id if kind == "issue" else getattr(subject, "issue_id", "")
    label = getattr(subject, "number", "") or getattr(subject, "name", "") or subject.id[:8]
    entry.subject = f"{kind} {subject.node if kind == 'step' else label}"
    if kind != "issue" and (issue := tx[ISSUES].get(entry.issue_id)):
        entry.subject += f" of issue {issue.number}"


def _detail(request: Any) -> str:
    if decision := request.DESCRIPTOR.fields_by_name.get("decision"):
        return word(decision.enum_type, request.decision)
    if hasattr(request, "update_mask"):
        return ", ".join(request.update_mask.paths)
    person = getattr(request, "person", "")
    return f"for {person}" if person and isinstance(person, str) else ""


def _parse(body: bytes) -> pb.AuditEntry:
    try:
        return pb.AuditEntry.FromString(body)
    except DecodeError:
        return pb.AuditEntry(detail="This entry is damaged in the database.")


@rpc
def list_audit_entries(
    tx: Tx, caller: Caller, request: pb.ListAuditEntriesRequest
) -> pb.ListAuditEntriesResponse:
    """Give a page of the audit, newest first."""
    c, size = audit.c, paging.page_size(request)
    query = select(c.position, c.created, c.body).where(c.workspace_id == caller.workspace_id)
    if request.actor:
        query = query.where(c.actor == folded(request.actor))
    if request.issue:
        query = query.where(c.issue_id == find_issue(tx, caller.workspace_id, request.issue).id)
    if request.page_token:
        query = query.where(c.position < paging.decode(request.page_token, int)[0])
    rows = tx.connection.execute(query.order_by(c.position.desc()).limit(size + 1)).all()
    response = pb.ListAuditEntriesResponse(entries=[_parse(row.body) for row in rows[:size]])
    for entry, row in zip(response.entries, rows, strict=False):
        entry.time.CopyFrom(times.timestamp(row.created))
    response.next_page_token = paging.encode(rows[size - 1].position) if rows[size:] else ""
    return response
