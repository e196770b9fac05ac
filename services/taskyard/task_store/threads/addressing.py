"""Whose inbox an item is in, and who has read it.

An item is stored once. `people` says whom it is for, and none means everyone. `read_by` holds each person's
own mark, while `read` says that it needs nobody any longer.
"""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, func, true

from taskyard.task_store.access import people
from taskyard.task_store.access.facts import PersonChanged
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.threads.tables import INBOX, listed
from taskyard.task_store.threads.thread import thread_of
from taskyard.v1.inbox_pb2 import InboxItem
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task


def responsible_for(tx: Tx, about: object) -> list[str]:
    """An issue's owner and followers, or the person whose task it is. Empty, for everyone, without those."""
    if isinstance(about, Task) and about.issue_id and (thread := thread_of(tx, about)):
        about = thread.record
    if isinstance(about, Issue) and about.owner and people.who_can_act(tx, about.workspace_id, [about.owner]):
        return people.who_can_act(tx, about.workspace_id, [about.owner, *about.followers])
    if isinstance(about, Task) and about.person:
        return people.who_can_act(tx, about.workspace_id, [about.person])
    return []


def readdress(tx: Tx, item: InboxItem, names: Iterable[str]) -> None:
    """Put an item in other people's inboxes."""
    item.people[:] = list(names)
    tx[INBOX].updated(item)


def person_changed(tx: Tx, fact: PersonChanged) -> None:
    """Hand to everyone the unread items that were only for people who can no longer act on them."""
    workspace_id = fact.person.workspace_id
    theirs = INBOX.c.people.contains(listed([fact.person.name]), autoescape=True)
    for item in tx[INBOX].where(INBOX.c.unread_in == workspace_id, theirs):
        if not people.who_can_act(tx, workspace_id, item.people):
            readdress(tx, item, [])


def is_for(person: str) -> ColumnElement[bool]:
    """The condition that an item is in a person's inbox. A token that is nobody's sees every item."""
    if not person:
        return true()
    return INBOX.c.people.is_(None) | INBOX.c.people.contains(listed([person]), autoescape=True)


def is_unread(workspace_id: str, person: str) -> ColumnElement[bool]:
    """The condition that an item still needs someone, and that this person, if any, has not read it."""
    unread = INBOX.c.unread_in == workspace_id
    if not person:
        return unread
    return unread & ~func.coalesce(INBOX.c.read_by, "").contains(listed([person]), autoescape=True)


def show_to(person: str, items: Iterable[InboxItem]) -> None:
    """Make `read` mean this person's own mark, on the items of an answer."""
    for item in items:
        item.read = item.read or person in item.read_by


def mark_for(tx: Tx, person: str, item: InboxItem, *, read: bool) -> bool:
    """Set one person's mark, and say whether that changed it. Once all have read an item, it is `read`."""
    if read == (item.read or person in item.read_by):
        return False
    everyone = {*(item.people or people.who_can_act(tx, item.workspace_id))}
    readers = {*item.read_by, *(everyone if item.read else ())}
    item.read_by[:] = sorted(readers | {person} if read else readers - {person})
    item.read = read and everyone <= {*item.read_by}
    tx[INBOX].updated(item)
    return True
