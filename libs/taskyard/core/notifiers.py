"""The rules of notifiers: which events they can ask for, when a digest is due, and what is wrong with one."""

import datetime
from collections.abc import Sequence

from taskyard.core import connector_secrets, enums, schedules, standings, times
from taskyard.core.errors import InvalidArgument
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1 import event_pb2
from taskyard.v1.common_pb2 import Standing
from taskyard.v1.event_pb2 import Event, RecordKind
from taskyard.v1.inbox_pb2 import InboxKind
from taskyard.v1.issue_pb2 import IssueStatus
from taskyard.v1.notifier_pb2 import Notifier
from taskyard.v1.task_pb2 import TaskStatus

# The records whose changes a notifier can ask for, with their statuses.
_STATUSES = {
    event_pb2.RECORD_KIND_ISSUE: IssueStatus.DESCRIPTOR,
    event_pb2.RECORD_KIND_TASK: TaskStatus.DESCRIPTOR,
}
_ALL_OF_THE_INBOX = "inbox.*"


def _event_names() -> dict[str, RecordKind.ValueType]:
    """Every entry that `events` can have, and the kind of record whose events it needs."""
    inbox = [_ALL_OF_THE_INBOX, *enums.words(InboxKind.DESCRIPTOR)]
    known = dict.fromkeys(inbox, event_pb2.RECORD_KIND_INBOX_ITEM)
    for kind, statuses in _STATUSES.items():
        noun = enums.word(RecordKind.DESCRIPTOR, kind)
        known |= {f"{noun}.{what}": kind for what in ("*", "created", *enums.words(statuses))}
    return known


EVENT_NAMES = _event_names()


def _event_name(typed: str) -> str:
    name = typed.strip().lower().replace("-", "_")
    if name != _ALL_OF_THE_INBOX:
        name = name.removeprefix("inbox.")
    if name in EVENT_NAMES:
        return name
    noun = name.rpartition(".")[0]
    alike = [each for each in EVENT_NAMES if noun and each.startswith(f"{noun}.") and noun != "inbox"]
    choices = alike or [each for each in EVENT_NAMES if "." not in each or each.endswith("*")]
    raise InvalidArgument(f"events: {headline(typed)!r} is not one of {', '.join(choices)}.")


def tidy(notifier: Notifier) -> None:
    """Check a notifier's settings, and put them in their usual spelling."""
    connector_secrets.check_name("url_secret", notifier.url_secret)
    if notifier.signing_secret:
        connector_secrets.check_name("signing_secret", notifier.signing_secret)
    typed = [name for entry in notifier.events for name in entry.split(",")]
    notifier.events[:] = dict.fromkeys(map(_event_name, typed))
    if notifier.timezone:
        notifier.timezone = schedules.zone_name(notifier.timezone)
    if notifier.digest:
        notifier.digest = _time_of_day(notifier.digest).isoformat().removesuffix(":00")
        if notifier.signing_secret:
            raise InvalidArgument("digest: a signed webhook sends each event by itself, so it has none.")


def _time_of_day(typed: str) -> datetime.time:
    form = "%H:%M:%S" if typed.count(":") == 2 else "%H:%M"
    try:
        return datetime.datetime.strptime(typed.strip(), form).time()
    except ValueError:
        raise InvalidArgument(
            f"digest: {headline(typed)!r} is no time of day; write it like 09:00."
        ) from None


def record_kinds(events: Sequence[str]) -> list[RecordKind.ValueType]:
    """The kinds of record whose events a notifier with these `events` needs."""
    return sorted({EVENT_NAMES[name] for name in events or [_ALL_OF_THE_INBOX]})


def change_name(event: Event) -> str:
    """What happened to an issue or a task, like `issue.completed`. Empty for any other event."""
    if event.kind not in _STATUSES:
        return ""
    noun, statuses = enums.word(RecordKind.DESCRIPTOR, event.kind), _STATUSES[event.kind]
    if event.action == event_pb2.EVENT_ACTION_CREATED:
        return f"{noun}.created"
    if event.action == event_pb2.EVENT_ACTION_MOVED and (status := statuses.values_by_name.get(event.status)):
        return f"{noun}.{enums.word(statuses, status.number)}"
    return ""


def wants(events: Sequence[str], name: str) -> bool:
    """Whether `events` asks for something like `inbox.question` or `issue.completed`."""
    spellings = {name.removeprefix("inbox."), f"{name.partition('.')[0]}.*"}
    return not spellings.isdisjoint(events or [_ALL_OF_THE_INBOX])


def digest_due(notifier: Notifier, happened: int) -> int:
    """The moment of the digest that tells of something which happened at this moment."""
    at = _time_of_day(notifier.digest)
    seconds = at.second * times.SECOND  # Cron counts in whole minutes.
    [due] = schedules.next_firings(f"{at.minute} {at.hour} * * *", notifier.timezone, happened - seconds, 1)
    return due + seconds


def problem(notifier: Notifier) -> Standing | None:
    """Why the notifier delivers nothing now, and what to do about it. None if all is well."""
    if not notifier.delivery.connector:
        message, remedy = "No connector serves it, so its messages wait.", Remedy.START_CONNECTOR
    elif notifier.delivery.failure:
        message, remedy = notifier.delivery.failure, Remedy.TEST_NOTIFIER
    else:
        return None
    return Standing(
        message=message, next_actor=standings.PERSON, action=remedy.action(notifier=notifier.name)
    )
