"""How templates write enums, times, counts and money."""

import zlib
from collections.abc import Callable
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from taskyard.core import enums, prices
from taskyard.core.pages import page_of
from taskyard.core.remedies import Remedy
from taskyard.core.text import format_duration, format_size, headline
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step
from taskyard.v1.work_pb2 import Work

HUES = 6

# Each tone has an icon and a colour. What is not listed, such as a newer release's status, is `waiting`.
_TONES = {
    "idle": ("draft", "pending", "offline"),
    "active": ("in_progress", "changes_requested", "dispatched", "running", "retrying", "active"),
    "review": (
        "review_pending",
        "waiting_review",
        "reviewing",
        "review",
        "question",
        "waiting_for_an_answer",
    ),
    "done": ("approved", "completed", "done", "online"),
    "failed": ("error", "failed", "failure", "runtime_held", "stuck"),
    "stopped": (
        "archived",
        "cancelled",
        "released",
        "skipped",
        "paused",
        "chain_stopped",
        "quota",
        "expiring",
    ),
}


def word(record: Message, field: str = "status") -> str:
    """An enum field in its short spelling: `in_progress`."""
    enum: Any = record.DESCRIPTOR.fields_by_name[field].enum_type
    return enums.word(enum, getattr(record, field))


def state(record: Message) -> str:
    """A record's status as pages show it. The API has one status for a review and for an open question."""
    is_asking = (isinstance(record, Step) and record.awaits_answer) or (
        isinstance(record, Issue) and Remedy.of(record.standing.action) is Remedy.ANSWER
    )
    status = word(record)
    return "waiting_for_an_answer" if is_asking and status in ("waiting_review", "review_pending") else status


def label(short: str) -> str:
    """A short spelling as people read it: `In progress`."""
    return short.replace("_", " ").capitalize()


def tone(status: str) -> str:
    """The name of the icon and colour that stand for a status."""
    return next((tone for tone, statuses in _TONES.items() if status in statuses), "waiting")


def hue(name: str) -> int:
    """The number of a colour, which is always the same for one name."""
    return zlib.crc32(name.encode()) % HUES


def tokens(usage: Usage) -> int:
    """All the tokens that were used, cached ones included."""
    return usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens


def compact(count: float) -> str:
    """A large number in few characters: `1.2k`."""
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{round(count / size, 1):g}{suffix}"
    return f"{round(count, 1):g}"


def money(dollars: float) -> str:
    """Dollars to the cent. A tiny amount is not shown as nothing."""
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def spent(usage: Usage) -> str:
    """Money, with `~` before an estimate and with any tokens that have no price."""
    return prices.describe(usage, money(usage.cost_usd))


def cost(usage: Usage) -> str:
    """Money where it is known, else tokens."""
    if usage.cost_usd:
        return spent(usage)
    return f"{compact(tokens(usage))} tokens" if tokens(usage) else ""


def duration(span: Duration) -> str:
    """A span as people read it. What is under a second is `<1s`."""
    return format_duration(span.ToTimedelta()) if span.seconds else "<1s"


def plural(count: int, noun: str) -> str:
    """A count with its noun: `2 files`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def has_changes(work: Work) -> bool:
    """Whether some work changes any file."""
    return any(repository.total_changes.files_changed for repository in work.repositories)


def in_status(record: Message, status: str) -> bool:
    """Whether a record has the status with this short spelling."""
    return word(record) == status


def web_address(text: str) -> bool:
    """Whether some text from outside is safe to link to."""
    return text.startswith(("https://", "http://"))


TESTS: dict[str, Callable[..., bool]] = {f.__name__: f for f in (in_status, web_address)}
FILTERS: dict[str, Callable[..., Any]] = {
    "fields": MessageToDict,
    "spent": spent,
    "size": format_size,
    "state": state,
    **{
        f.__name__: f
        for f in (word, label, tone, hue, tokens, compact, money, cost, duration, plural, headline, page_of)
    },
}
