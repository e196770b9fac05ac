"""A notice: one thing to tell, made from an event and the record that it is about."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from taskyard.connector.workers import Worker
from taskyard.core import enums, notifiers
from taskyard.core.errors import NotFound
from taskyard.core.pages import page_of
from taskyard.v1 import event_pb2
from taskyard.v1.event_pb2 import Event
from taskyard.v1.inbox_pb2 import GetInboxItemRequest, InboxKind
from taskyard.v1.issue_pb2 import GetIssueRequest
from taskyard.v1.notifier_pb2 import Notifier
from taskyard.v1.person_pb2 import GetPersonRequest, Person
from taskyard.v1.task_pb2 import GetTaskRequest


@dataclass(frozen=True)
class Notice:
    """What happened, and where to deal with it. `title` and `cause` can hold an agent's own words."""

    key: str  # It is the same each time that this notice is made, and differs between notices.
    name: str  # Such as `inbox.question` or `issue.completed`.
    time: datetime
    title: str
    cause: str
    url: str
    command: str = ""
    # What a program needs in order to fetch the records concerned.
    ids: dict[str, str | int] = field(default_factory=dict)


def of_test(worker: Worker[Notifier]) -> Notice:
    """The notice that `notifier test` sends."""
    notifier = worker.record
    return Notice(
        key=f"test {notifier.delivery.test.number}",
        name="notifier.test",
        time=datetime.now(UTC),
        title=f"A test of the notifier {notifier.name}",
        cause="It works. Nothing needs you.",
        url=f"{worker.settings.console_url}/inbox",
    )


def of_event(worker: Worker[Notifier], event: Event) -> Notice | None:
    """The notice for an event, unless the notifier does not ask for it or its record has been deleted."""
    try:
        if event.kind == event_pb2.RECORD_KIND_INBOX_ITEM:
            return _of_item(worker, event) if event.action == event_pb2.EVENT_ACTION_CREATED else None
        name = notifiers.change_name(event)
        if not (name and notifiers.wants(worker.record.events, name)):
            return None
        return (_of_issue if event.kind == event_pb2.RECORD_KIND_ISSUE else _of_task)(worker, event, name)
    except NotFound:
        return None


def _of_item(worker: Worker[Notifier], event: Event) -> Notice | None:
    item = worker.client.inbox.GetInboxItem(GetInboxItemRequest(item=event.record_id)).item
    name = f"inbox.{enums.word(InboxKind.DESCRIPTOR, item.kind)}"
    if not (notifiers.wants(worker.record.events, name) and _is_for_its_person(worker, item.people)):
        return None
    ids = _present(
        inbox_item_id=item.id,
        subject_id=item.subject_id,
        issue_id=item.issue_id,
        issue_number=item.issue_number,
        task_id=item.task_id,
        chat_id=item.chat_id,
    )
    url = worker.settings.console_url + page_of(item)
    return Notice(
        event.cursor, name, event.time.ToDatetime(UTC), item.title, item.message, url, item.command, ids
    )


def _of_issue(worker: Worker[Notifier], event: Event, name: str) -> Notice | None:
    issue = worker.client.issues.GetIssue(GetIssueRequest(issue=event.record_id)).issue
    if not _is_for_its_person(worker, [issue.owner, *issue.followers] if issue.owner else []):
        return None
    title = f"Issue #{issue.number} {_in_words(name)}: {issue.title}"
    url = f"{worker.settings.console_url}/issues/{issue.number}"
    ids = _present(issue_id=issue.id, issue_number=issue.number)
    return Notice(event.cursor, name, event.time.ToDatetime(UTC), title, event.message, url, ids=ids)


def _of_task(worker: Worker[Notifier], event: Event, name: str) -> Notice | None:
    task = worker.client.tasks.GetTask(GetTaskRequest(task=event.record_id)).task
    if not _is_for_its_person(worker, [task.person] if task.person else []):
        return None
    title = f"Task {task.id[:8]} {_in_words(name)}: {task.title}"
    url = f"{worker.settings.console_url}/tasks/{task.id}"
    ids = _present(
        task_id=task.id, issue_id=task.issue_id, issue_number=task.issue_number, chat_id=task.chat_id
    )
    return Notice(event.cursor, name, event.time.ToDatetime(UTC), title, event.message, url, ids=ids)


def person_of(worker: Worker[Notifier]) -> Person:
    """The notifier's person, as they are now."""
    return worker.client.people.GetPerson(GetPersonRequest(person=worker.record.person)).person


def _is_for_its_person(worker: Worker[Notifier], concerned: Sequence[str]) -> bool:
    """Whether the notifier tells of something that concerns these people, or everyone if there are none."""
    if not (name := worker.record.person):
        return True
    return (not concerned or name in concerned) and not person_of(worker).disabled


def _in_words(name: str) -> str:
    return f"({name.partition('.')[2].replace('_', ' ')})"


def _present(**ids: str | int) -> dict[str, str | int]:
    return {name: value for name, value in ids.items() if value}
