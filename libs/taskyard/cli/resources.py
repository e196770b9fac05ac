"""The commands that all kinds of record have, made from the API's regular names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import click
from google.protobuf.message_factory import GetMessageClass

from taskyard.cli import terminal, views
from taskyard.cli.flags import Flag, options, set_fields
from taskyard.cli.invocation import Command, Group, at_terminal, client, common
from taskyard.client import paged

TABLE_ROWS = 50
PAGE_SIZE = 1000


def limit_option() -> click.Option:
    """The `--limit` option of a command that lists records."""
    return click.Option(
        ["--limit", "-n"],
        type=click.IntRange(0, 2**31),
        metavar="N",
        help=f"The most to show; 0 for all. By default {TABLE_ROWS}, or all with --json.",
    )


def row_limit(limit: int | None) -> int | None:
    """How many records to show for a value of `--limit`; None for all."""
    return (None if common("json") else TABLE_ROWS) if limit is None else limit or None


def show_list(
    method: Any, request: Any, limit: int | None, draw: Callable[[list[Any]], None], empty: str
) -> None:
    """Call a list method page by page, and print its records as JSON or with `draw`."""
    most = row_limit(limit)
    request.page_size = min(most + 1, PAGE_SIZE) if most else PAGE_SIZE
    stream = paged(method, request)
    records = list(islice(stream, most))
    if views.printed_json(records):
        return
    if records:
        draw(records)
    else:
        terminal.remark(empty)
    if next(stream, None):
        terminal.remark("There are more; --limit 0 shows all.")


@dataclass(frozen=True)
class Resource:
    """One kind of record: how to show it and which flags set it. Its usual commands follow from that."""

    message: Any  # This is the record's protobuf class.
    stub: str  # This attribute of the client has its calls.
    columns: views.Columns
    flags: Sequence[Flag] = ()  # Both `create` and `update` take these.
    creation_flags: Sequence[Flag] = ()  # Only `create` takes these.
    filters: Sequence[Flag] = ()  # `list` takes these.
    label: Callable[[Any], str] = lambda record: record.name
    show: Callable[[Any], None] = views.page
    when_empty: str = ""
    plural: str = ""  # As the name of its List call spells it, if that is irregular.

    @property
    def kind(self) -> str:
        """The name of its message, such as `InboxItem`."""
        return str(self.message.DESCRIPTOR.name)

    @property
    def noun(self) -> str:
        """What sentences call it, such as "inbox item"."""
        return self.kind.lower().replace("inbox", "inbox ")

    @property
    def _a_noun(self) -> str:
        return f"{'an' if self.noun[0] in 'aeiou' else 'a'} {self.noun}"

    def answer(self, verb: str, subject: Any, **fields: Any) -> Any:
        """Make the call `VerbKind` about a record or its key, and return its whole answer."""
        request = self._request(verb + self.kind)
        first = request.DESCRIPTOR.fields[0].name
        return self._method(verb + self.kind)(request(**{first: subject}, **fields))

    def call(self, verb: str, subject: Any, **fields: Any) -> Any:
        """Like `answer`, but return the record that the answer holds, if any."""
        return next((value for _, value in self.answer(verb, subject, **fields).ListFields()), None)

    def every(self) -> Iterator[Any]:
        """Yield all the records of this kind."""
        return paged(self._method(self._list), self._request(self._list)(page_size=PAGE_SIZE))

    def report(self, record: Any, done: str) -> None:
        """Say what was done to a record, as in "Created agent coder"."""
        views.report(record, f"{done} {self.noun} ", (self.label(record), "bold"), ".")

    def group(self, name: str, description: str, verbs: str) -> Group:
        """Make a group with those of the usual commands that `verbs` names, separated by spaces."""
        makers: dict[str, Callable[[], Command]] = {
            "create": self._create,
            "list": self._list_command,
            "get": self._get,
            "update": self._update,
            "pause": lambda: self._pause("pause", "Paused", f"Start nothing new for {self._a_noun}."),
            "resume": lambda: self._pause("resume", "Resumed", f"Let a paused {self.noun} work again."),
            "delete": self._delete,
        }
        return Group(name, [makers[verb]() for verb in verbs.split()], help=description)

    def action(self, verb: str, done: str, description: str) -> Command:
        """A command that takes only the record's key."""

        def act(key: str) -> None:
            before = self.call("Get", key)
            self.report(self.call(verb.title(), before.id) or before, done)

        return Command(verb, callback=act, params=[self._key()], help=description)

    def _delete(self) -> Command:
        def delete(key: str, yes: bool) -> None:
            found = self.answer("Get", key)
            record = found.ListFields()[0][1]
            if (users := getattr(found, "used_by", ())) and not yes and at_terminal():
                question = f"It is used by: {', '.join(users)}. Delete {self.label(record)} all the same?"
                click.confirm(question, abort=True, err=True)
            users = getattr(self.answer("Delete", record.id), "used_by", ())
            self.report(record, "Deleted")
            if users:
                terminal.warn(f"These named it, and cannot work as before: {', '.join(users)}.")

        yes = click.Option(["--yes", "-y"], is_flag=True, help="Do not ask, even if it is in use.")
        return Command("delete", callback=delete, params=[self._key(), yes], help=f"Delete {self._a_noun}.")

    def _key(self) -> click.Argument:
        return click.Argument(["key"], metavar=self.noun.split()[-1].upper())

    @property
    def _list(self) -> str:
        return f"List{self.plural or self.kind + 's'}".replace("ys", "ies")

    def _method(self, name: str) -> Any:
        return getattr(getattr(client(), self.stub), name)

    def _request(self, name: str) -> Any:
        return GetMessageClass(self.message.DESCRIPTOR.file.message_types_by_name[f"{name}Request"])

    def _create(self) -> Command:
        flags = [*self.flags, *self.creation_flags]

        def create(name: str, **given: Any) -> None:
            set_fields(record := self.message(name=name), flags, given)
            self.report(self.call("Create", record), "Created")

        params = [click.Argument(["name"]), *options(self.message, flags, creating=True)]
        return Command("create", callback=create, params=params, help=f"Create {self._a_noun}.")

    def _list_command(self) -> Command:
        kind, plural = self._request(self._list), self._list.removeprefix("List").lower()

        def list_records(limit: int | None, **given: Any) -> None:
            filtered = set_fields(request := kind(), self.filters, given)
            empty = f"No {plural} match." if filtered else f"There are no {plural}. {self.when_empty}".strip()
            show_list(
                self._method(self._list), request, limit, lambda found: views.rows(found, self.columns), empty
            )

        params = [*options(kind, self.filters), limit_option()]
        return Command("list", callback=list_records, params=params, help=f"List {plural}.")

    def _get(self) -> Command:
        def get(key: str) -> None:
            if not views.printed_json(record := self.call("Get", key)):
                self.show(record)

        return Command("get", callback=get, params=[self._key()], help=f"Show {self._a_noun}.")

    def update(self, key: str, etag: str | None, **given: Any) -> None:
        """Change the fields of a record that the given options name."""
        record = self.call(
            "Get", key
        )  # Reading it first lets one cap of a budget change, and the others stay.
        if not (touched := set_fields(record, self.flags, given)):
            raise click.UsageError("Say what to change.")
        self.report(self.call("Update", record, update_mask={"paths": touched}, etag=etag), "Updated")

    def update_options(self) -> list[click.Parameter]:
        """The options that `update` takes."""
        etag = click.Option(["--etag"], help="Refuse if it was edited since `get --json` gave this etag.")
        return [*options(self.message, self.flags), etag]

    def _update(self) -> Command:
        description = f"Change {self._a_noun}. An empty value clears a field."
        return Command(
            "update", callback=self.update, params=[self._key(), *self.update_options()], help=description
        )

    def _pause(self, verb: str, done: str, description: str) -> Command:
        def pause(key: str) -> None:
            record = self.message(id=key, paused=verb == "pause")
            self.report(self.call("Update", record, update_mask={"paths": ["paused"]}), done)

        return Command(verb, callback=pause, params=[self._key()], help=description)
