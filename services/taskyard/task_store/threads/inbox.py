"""The inbox: what needs a person, each with its cause and the command that deals with it."""

from sqlalchemy import bindparam, select

from taskyard.core import limits, tasks
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline, shorten
from taskyard.task_store.calls import lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.threads import addressing
from taskyard.task_store.threads.tables import INBOX
from taskyard.v1 import inbox_pb2 as pb
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task
from taskyard.v1.workspace_pb2 import Workspace

FAILURE = pb.INBOX_KIND_FAILURE
REVIEW = pb.INBOX_KIND_REVIEW
QUESTION = pb.INBOX_KIND_QUESTION
CHAIN_STOPPED = pb.INBOX_KIND_CHAIN_STOPPED
SCHEDULE_SKIPPED = pb.INBOX_KIND_SCHEDULE_SKIPPED
MENTION = pb.INBOX_KIND_MENTION
QUOTA = pb.INBOX_KIND_QUOTA
SET_ASIDE = pb.INBOX_KIND_SET_ASIDE
EXPIRING = pb.INBOX_KIND_EXPIRING

_FAILED_IN_LANE = select(TASKS.c.id).where(TASKS.c.lane == bindparam("lane"), TASKS.c.status == tasks.FAILED)


def tell(
    tx: Tx,
    kind: pb.InboxKind.ValueType,
    about: Task | Issue | Chat | Autopilot | Workspace,
    *,
    title: str,
    message: str,
    remedy: Remedy,
    subject_id: str = "",
    people: list[str] | None = None,
    **values: object,
) -> None:
    """Add an item. `values` fill its remedy's blanks; `item`, `issue` and `task` are known already.

    It goes to those who answer for what it is about, unless `people` names others.
    """
    workspace_id = about.id if isinstance(about, Workspace) else about.workspace_id
    item = pb.InboxItem(id=new_id(), workspace_id=workspace_id, kind=kind, subject_id=subject_id or about.id)
    item.title, item.message = headline(title, 200), shorten(message, limits.FAILURE_MESSAGE_BYTES)
    if isinstance(about, Task):
        item.task_id, item.chat_id = about.id, about.chat_id
        item.issue_id, item.issue_number = about.issue_id, about.issue_number
    elif isinstance(about, Issue):
        item.issue_id, item.issue_number = about.id, about.number
    elif isinstance(about, Chat):
        item.chat_id = about.id
    known = {"item": item.id[:8], "issue": item.issue_number, "task": item.task_id[:8]}
    item.action.CopyFrom(remedy.action(**known | values))
    item.command = item.action.command
    item.names_its_people = people is not None
    item.people[:] = addressing.responsible_for(tx, about) if people is None else people
    tx[INBOX].add(item, item.title)


def dealt_with(tx: Tx, **about: object) -> None:
    """Mark as read the items whose cause is gone."""
    _mark(tx, tx[INBOX].by(limit=None, **about), read=True)


def work_goes_on(tx: Tx, task: Task) -> None:
    """Mark as read the failures of earlier tasks in a task's lane, since their advice no longer holds."""
    if task.issue_id or task.chat_id:
        for (failed_id,) in tx[TASKS].rows(_FAILED_IN_LANE, {"lane": tasks.lane(task)}):
            dealt_with(tx, subject_id=failed_id, kind=FAILURE)


def _mark(tx: Tx, items: list[pb.InboxItem], *, read: bool) -> int:
    changed = 0
    for item in items:
        if item.read != read:
            item.read = read
            item.ClearField("read_by")
            tx[INBOX].updated(item)
            changed += 1
    return changed


def _find(tx: Tx, caller: Caller, typed: str) -> pb.InboxItem:
    if found := lookup.by_prefix(tx[INBOX], caller.workspace_id, typed):
        return found
    raise lookup.not_found("inbox item", typed, "inbox")


@rpc
def list_inbox_items(tx: Tx, caller: Caller, request: pb.ListInboxItemsRequest) -> pb.ListInboxItemsResponse:
    """Give a page of the caller's inbox, newest first, and the number of its unread items."""
    c, person = INBOX.c, "" if request.everyone else caller.person
    theirs, unread = addressing.is_for(person), addressing.is_unread(caller.workspace_id, person)
    conditions = [theirs, unread if request.unread_only else c.workspace_id == caller.workspace_id]
    if request.kinds:
        conditions.append(c.kind.in_(set(request.kinds)))
    items, token = page(tx[INBOX], request, conditions, newest_first=True)
    response = pb.ListInboxItemsResponse(
        items=items, next_page_token=token, unread_count=tx[INBOX].count(theirs, unread)
    )
    addressing.show_to(person, response.items)
    return response


@rpc
def get_inbox_item(tx: Tx, caller: Caller, request: pb.GetInboxItemRequest) -> pb.GetInboxItemResponse:
    """Give one item."""
    response = pb.GetInboxItemResponse(item=_find(tx, caller, request.item))
    addressing.show_to(caller.person, [response.item])
    return response


@rpc
def mark_inbox_items(tx: Tx, caller: Caller, request: pb.MarkInboxItemsRequest) -> pb.MarkInboxItemsResponse:
    """Mark some or all items as read or unread."""
    items = [_find(tx, caller, typed) for typed in request.items]
    if request.all:
        column = INBOX.c.workspace_id if request.unread else INBOX.c.unread_in
        items = tx[INBOX].where(column == caller.workspace_id, addressing.is_for(caller.person))
    if caller.person:
        changes = [addressing.mark_for(tx, caller.person, item, read=not request.unread) for item in items]
        return pb.MarkInboxItemsResponse(changed_count=sum(changes))
    return pb.MarkInboxItemsResponse(changed_count=_mark(tx, items, read=not request.unread))


@rpc
def delete_inbox_item(
    tx: Tx, caller: Caller, request: pb.DeleteInboxItemRequest
) -> pb.DeleteInboxItemResponse:
    """Delete one item."""
    tx[INBOX].delete(_find(tx, caller, request.item))
    return pb.DeleteInboxItemResponse()
