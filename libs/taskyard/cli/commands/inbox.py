"""The inbox."""

from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.comments import post, report_posted
from taskyard.cli.flags import Flag, options, set_fields
from taskyard.cli.invocation import client, read_text
from taskyard.cli.resources import Resource, limit_option, show_list
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline
from taskyard.v1.inbox_pb2 import INBOX_KIND_QUESTION, InboxItem, ListInboxItemsRequest, MarkInboxItemsRequest

ITEMS = Resource(InboxItem, "inbox", columns={}, label=lambda item: views.short(item.id))
inbox = ITEMS.group("inbox", "See what needs a person.", "get delete")

_FILTERS = [
    Flag("--kind KIND", "kinds", "Only these; repeatable."),
    Flag("--everyone", "everyone", "Other people's items too."),
]


def _draw(items: list[InboxItem]) -> None:
    for item in items:
        title = item.title, "dim" if item.read else "bold"
        age = f"  {views.when(item.create_time)}", "dim"
        terminal.say((views.short(item.id), "dim"), "  ", views.cell(item, "kind"), "  ", title, age)
        for line, style in ((headline(item.message, 300), ""), (item.command, "cyan")):
            if line:
                terminal.say((" " * 10 + line, style))


@inbox.command("list", params=[*options(ListInboxItemsRequest, _FILTERS), limit_option()])
@click.option("--all", "everything", is_flag=True, help="Also those that have been read or dealt with.")
def list_items(everything: bool, limit: int | None, **given: Any) -> None:
    """List unread items, each with the command that deals with it."""
    set_fields(request := ListInboxItemsRequest(unread_only=not everything), _FILTERS, given)
    show_list(client().inbox.ListInboxItems, request, limit, _draw, "Nothing needs you.")


@inbox.command()
@click.argument("key", metavar="ITEM")
@click.argument("body", metavar="TEXT", type=read_text)
def answer(key: str, body: str) -> None:
    """Answer an agent's question, which starts its follow-up."""
    item = ITEMS.call("Get", key)
    if item.kind != INBOX_KIND_QUESTION:
        raise InvalidArgument(f"Item {key} is not a question; deal with it by `{item.command}`.")
    report_posted(post(body, question_id=item.subject_id))


def _add_marking(state: str) -> None:
    @inbox.command(state, help=f"Mark items as {state}.")
    @click.argument("items", metavar="[ITEM]...", nargs=-1)
    @click.option("--all", "everything", is_flag=True, help="Mark every item.")
    def mark(items: tuple[str, ...], everything: bool) -> None:
        if bool(items) == everything:
            raise click.UsageError("Name the items, or pass --all.")
        marked = client().inbox.MarkInboxItems(
            MarkInboxItemsRequest(items=items, all=everything, unread=state == "unread")
        )
        views.report(marked, f"Marked {views.count(marked.changed_count, 'item')} as {state}.")


_add_marking("read")
_add_marking("unread")
