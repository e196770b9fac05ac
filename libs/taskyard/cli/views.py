"""Any record as JSON, as a row of a table, or as a page."""

import json
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import click
from google.protobuf.message import Message
from rich.text import Text

from taskyard.cli import terminal
from taskyard.cli.invocation import common
from taskyard.cli.terminal import Part, say
from taskyard.client.fields import COMMAND_LINES, is_map, write_duration
from taskyard.core import enums, prices, standings
from taskyard.v1.common_pb2 import Standing, Usage
from taskyard.v1.work_pb2 import DiffSummary

# Each column's title maps to a field's name, or to a function that makes the cell.
Columns = Mapping[str, str | Callable[[Any], Part]]

_WORDS_BY_COLOUR = {
    "green": "completed done approved online ready created",
    "cyan": "dispatched running in_progress reviewing active planned updated",
    "yellow": "queued todo retrying changes_requested skipped released unusable quota held stuck",
    "magenta": "review_pending waiting_review review question",
    "red": "failed error offline failure",
    "dim": "cancelled archived draft pending missing unchanged",
}
COLOURS = {word: colour for colour, words in _WORDS_BY_COLOUR.items() for word in words.split()}


def as_json(value: Message | Iterable[Message]) -> Any:
    """A record or a list of records as JSON values, with the proto's field names and default values."""
    from google.protobuf.json_format import MessageToDict

    if not isinstance(value, Message):
        return [as_json(message) for message in value]
    return MessageToDict(value, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def printed_json(value: Message | Iterable[Message], *, indent: int | None = 2) -> bool:
    """Print it if `--json` was given, and say whether it was."""
    if common("json"):
        print_json(as_json(value), indent=indent)
    return bool(common("json"))


def print_json(value: Any, *, indent: int | None = 2) -> None:
    """Print a value as JSON, or add it to the list that a command on several records prints at its end."""
    if (results := common("results")) is not None:
        results.append(value)
    else:
        click.echo(json.dumps(value, indent=indent))


def report(record: Message, *sentence: Part, then: Mapping[str, str] | None = None) -> None:
    """Say what a command did, and what one might type next."""
    if not printed_json(record):
        say(*sentence)
        for purpose, command in (then or {}).items():
            terminal.suggest(purpose, command)


def short(identifier: str) -> str:
    """The start of an ID, which commands accept in its place."""
    return identifier[:8]


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 task" or "1,200 tasks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(seconds: float) -> str:
    """A rough length of time, such as `90s`, `5m` or `3d`."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def when(time: Any) -> str:
    """A timestamp as seen from now, such as "5m ago" or "in 2h"."""
    ago = (datetime.now(UTC) - time.ToDatetime(UTC)).total_seconds()
    return f"in {span(-ago)}" if ago < -1 else f"{span(max(ago, 0))} ago"


def local_time(time: Any) -> str:
    """A timestamp in this machine's time zone."""
    return f"{time.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M:%S}"


def money(dollars: float) -> str:
    """Dollars, with four decimals for small amounts; empty for none."""
    return f"${dollars:,.2f}" if dollars >= 0.1 else f"${dollars:.4f}" if dollars else ""


def cost(usage: Usage) -> str:
    """What was spent in dollars, with `~` before an estimate and with any tokens that have no price."""
    return prices.describe(usage, money(usage.cost_usd))


def spending(usage: Usage) -> str:
    """The time, tokens and money that were spent, leaving out those that are zero."""
    tokens = usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    took = usage.run_time.ToMilliseconds() / 1000
    amounts = [span(took) if took else "", count(tokens, "token") if tokens else "", cost(usage)]
    return ", ".join(filter(None, amounts))


def changes(summary: DiffSummary) -> Text:
    """The size of a diff, such as "2 files changed, +10 -3"."""
    if not summary.files_changed:
        return terminal.text("no changes")
    files = count(summary.files_changed, "file")
    return terminal.text(
        f"{files} changed, ", (f"+{summary.insertions:,}", "green"), (f" -{summary.deletions:,}", "red")
    )


def standing(found: Standing) -> Text:
    """What a piece of work waits for or is doing, for how long, and who acts next; empty if it has ended."""
    if not found.message:
        return Text()
    age = f"since {when(found.since_time)}; " if found.HasField("since_time") else ""
    style = "magenta" if found.next_actor == standings.PERSON else ""
    return terminal.text(
        (" ".join(found.message.split()), style),
        (f" ({age}next: {standings.NEXT_UP[found.next_actor]})", "dim"),
    )


def show_standing(found: Standing, indent: int = 0) -> None:
    """Print a standing, and under it the command that deals with it."""
    for line in (standing(found), terminal.text((found.action.command, "cyan"))):
        if line:
            say(" " * indent, line)


def show_problem(problem: Standing) -> None:
    """Print something that keeps work from running, and the command that deals with it."""
    say(("✗ ", "red"), problem.message)
    if problem.action.command not in problem.message:
        terminal.suggest(problem.action.label, problem.action.command)


def _work(work: Any) -> Text:
    lines = (
        terminal.text(
            f"{repository.name}: ",
            (repository.branch, "bold"),
            f" at {short(repository.head_commit)}, ",
            changes(repository.total_changes),
            ", pushed" if repository.pushed else "",
            repository.pull_request_url and f", {repository.pull_request_url}",
        )
        for repository in work.repositories
        if repository.url or repository.total_changes.files_changed
    )
    return Text("\n").join(lines)


def _pull_request(pull: Any) -> Text:
    """A pull request, and under it each of the four facts about its head commit."""
    state = enums.word(pull.DESCRIPTOR.fields_by_name["state"].enum_type, pull.state)
    lines = [terminal.text(f"{pull.url} ({state}, at {short(pull.head_commit)})")]
    for field in pull.evidence.DESCRIPTOR.fields:
        fact, name = getattr(pull.evidence, field.name), field.name.replace("_", " ")
        proof = f" at {short(fact.commit)}: {', '.join(fact.names)}"
        lines.append(
            terminal.text(("✓ ", "green"), name, proof)
            if fact.commit
            else terminal.text((f"· {name}: no", "dim"))
        )
    return Text("\n").join(lines)


_MESSAGES: dict[str, Callable[[Any], Part]] = {
    "Timestamp": when,
    "Duration": lambda duration: write_duration(duration.ToTimedelta()),
    "Usage": spending,
    "Author": lambda author: (author.name or "Taskyard") + (author.via and f" via {author.via}"),
    "RepositoryRef": lambda repository: repository.url or repository.name,
    "Work": _work,
    "Attachment": lambda file: f"{file.name} ({short(file.id)})",
    "PullRequest": _pull_request,
    "LinkedTicket": lambda ticket: f"{ticket.url} {ticket.stop_message}".strip(),
    "Standing": lambda found: Text("\n").join(
        filter(None, [standing(found), terminal.text((found.action.command, "cyan"))])
    ),
    "Action": lambda action: (action.command, "cyan"),
    "Approval": lambda approval: f"of {short(approval.commit)} by {approval.author.name or 'a person'}",
    "Merge": lambda merge: f"{merge.repository}: {short(merge.commit)} into {merge.base_branch}",
    "CheckResult": lambda check: (
        f"{'passed' if check.passed else 'failed'} at {short(check.commit)}\n{check.output}".rstrip()
    ),
}


def _one(field: Any, value: Any) -> Part:
    if field.enum_type:
        word = enums.word(field.enum_type, value)
        return word, COLOURS.get(word, "")
    if not field.message_type:
        return "yes" if value is True else str(value)
    if field.message_type.name in _MESSAGES:
        return _MESSAGES[field.message_type.name](value)
    return ", ".join(f"{inner.name}: {cell(value, inner.name)}" for inner, _ in value.ListFields())


def cell(record: Any, name: str) -> Text:
    """One field in words; empty if it is not set."""
    field, value = record.DESCRIPTOR.fields_by_name[name], getattr(record, name)
    if not (record.HasField(name) if field.has_presence else value):
        return Text()
    if is_map(field):
        return terminal.text(" ".join(f"{key}={item}" for key, item in sorted(value.items())))
    if name in COMMAND_LINES and field.is_repeated:
        return terminal.text(shlex.join(value))
    if field.is_repeated:
        return Text(", ").join(terminal.text(_one(field, item)) for item in value)
    return terminal.text(_one(field, value))


def rows(records: Iterable[Any], columns: Columns) -> None:
    """Print records as a table."""
    cells = [
        [cell(record, how) if isinstance(how, str) else how(record) for how in columns.values()]
        for record in records
    ]
    terminal.table(columns, cells)


def page(record: Any, hidden: Collection[str] = ()) -> None:
    """Print each field of a record that is set, after its own name."""
    fields = [
        field for field, _ in record.ListFields() if field.name not in {"workspace_id", "etag", *hidden}
    ]
    width = max((len(field.name) for field in fields), default=0) + 2
    for field in fields:
        value = cell(record, field.name)
        if field.name.endswith("_time"):
            value = terminal.text(local_time(getattr(record, field.name)), (f" ({value})", "dim"))
        if value:
            say((field.name.ljust(width), "dim"), Text("\n" + " " * width).join(value.split()))
