"""The inbox: what needs a person, each with its cause and the command that deals with it."""

from taskyard.core import limits
from taskyard.core.text import headline, shorten
from taskyard.task_store.api import lookup
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import inbox_pb2 as pb
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task

FAILURE = pb.INBOX_KIND_FAILURE
REVIEW = pb.INBOX_KIND_REVIEW
QUESTION = pb.INBOX_KIND_QUESTION
CHAIN_STOPPED = pb.INBOX_KIND_CHAIN_STOPPED
SCHEDULE_SKIPPED = pb.INBOX_KIND_SCHEDULE_SKIPPED
QUOTA = pb.INBOX_KIND_QUOTA


def tell(
    tx: Tx,
    kind: pb.InboxKind.ValueType,
    about: Task | Issue | Autopilot,
    *,
    title: str,
    message: str,
    command: str,
    subject_id: str = "",
) -> None:
    """`{item}` in the command stands for the new item's short ID."""
    item = pb.InboxItem(
        id=new_id(), workspace_id=about.workspace_id, kind=kind, subject_id=subject_id or about.id
    )
    item.title, item.message = headline(title, 200), shorten(message, limits.FAILURE_MESSAGE_BYTES)
    item.command = "taskyard " + command.replace("{item}", item.id[:8])
    if isinstance(about, Task):
        item.task_id, item.chat_id = about.id, about.chat_id
        item.issue_id, item.issue_number = about.issue_id, about.issue_number
    elif isinstance(about, Issue):
        item.issue_id, item.issue_number = about.id, about.number
    tx.inbox.add(item, item.title)


def dealt_with(tx: Tx, **about: object) -> None:
    """Mark as read the items whose cause is gone."""
    _mark(tx, tx.inbox.by(limit=None, **about), read=True)


def _mark(tx: Tx, items: list[pb.InboxItem], *, read: bool) -> int:
    changed = 0
    for item in items:
        if item.read != read:
            item.read = read
            tx.inbox.updated(item)
            changed += 1
    return changed


def _find(tx: Tx, caller: Caller, typed: str) -> pb.InboxItem:
    if found := lookup.by_prefix(tx.inbox, caller.workspace_id, typed):
        return found
    raise lookup.not_found("inbox item", typed, "inbox")


@rpc
def list_inbox_items(tx: Tx, caller: Caller, request: pb.ListInboxItemsRequest) -> pb.ListInboxItemsResponse:
    c = tx.inbox.c
    unread = c.unread_in == caller.workspace_id
    conditions = [unread if request.unread_only else c.workspace_id == caller.workspace_id]
    if request.kinds:
        conditions.append(c.kind.in_(set(request.kinds)))
    items, token = page(tx.inbox, request, conditions, newest_first=True)
    return pb.ListInboxItemsResponse(items=items, next_page_token=token, unread_count=tx.inbox.count(unread))


@rpc
def get_inbox_item(tx: Tx, caller: Caller, request: pb.GetInboxItemRequest) -> pb.GetInboxItemResponse:
    return pb.GetInboxItemResponse(item=_find(tx, caller, request.item))


@rpc
def mark_inbox_items(tx: Tx, caller: Caller, request: pb.MarkInboxItemsRequest) -> pb.MarkInboxItemsResponse:
    items = [_find(tx, caller, typed) for typed in request.items]
    if request.all:
        column = tx.inbox.c.workspace_id if request.unread else tx.inbox.c.unread_in
        items = tx.inbox.where(column == caller.workspace_id)
    return pb.MarkInboxItemsResponse(changed_count=_mark(tx, items, read=not request.unread))


@rpc
def delete_inbox_item(
    tx: Tx, caller: Caller, request: pb.DeleteInboxItemRequest
) -> pb.DeleteInboxItemResponse:
    tx.inbox.delete(_find(tx, caller, request.item))
    return pb.DeleteInboxItemResponse()
