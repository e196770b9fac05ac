"""`taskyard usage` and `taskyard events`."""

from itertools import islice
from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.flags import Flag, options, set_fields
from taskyard.cli.invocation import Command, client, common
from taskyard.cli.resources import PAGE_SIZE, limit_option, row_limit
from taskyard.client import paged
from taskyard.client.paging import pages
from taskyard.core.remedies import Remedy
from taskyard.v1 import usage_pb2
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.event_pb2 import RECORD_KIND_STEP, Event, ListEventsRequest
from taskyard.v1.usage_pb2 import GetUsageRequest

_USAGE_FILTERS = (
    Flag("--by GROUP", "group_by", "What to add up by; repeatable. By default each in turn."),
    Flag("--since YYYY-MM-DD", "first_day", "The first UTC day."),
    Flag("--until YYYY-MM-DD", "last_day", "The last UTC day."),
    Flag("--agent AGENT", "agent", "Only this agent's."),
    Flag("--issue ISSUE", "issue", "Only this issue's."),
    Flag("--repo NAME", "repository", "Only work in this repository."),
)
_GROUPS: dict[Any, views.Columns] = {
    usage_pb2.USAGE_GROUP_AGENT: {"agent": "agent"},
    usage_pb2.USAGE_GROUP_ISSUE: {"issue": lambda row: str(row.issue_number or "none")},
    usage_pb2.USAGE_GROUP_REPOSITORY: {"repository": lambda row: row.repository or "none"},
    usage_pb2.USAGE_GROUP_DAY: {"day": "day"},
}
_AMOUNTS: views.Columns = {
    "tasks": lambda row: f"{row.tasks:,}",
    "input": lambda row: f"{row.usage.input_tokens:,}",
    "output": lambda row: f"{row.usage.output_tokens:,}",
    "cached": lambda row: f"{row.usage.cache_read_tokens + row.usage.cache_write_tokens:,}",
    "time": lambda row: views.span(row.usage.run_time.ToSeconds()),
    "cost": lambda row: views.cost(row.usage),
}


@click.command(cls=Command, params=options(GetUsageRequest, _USAGE_FILTERS))
def usage(**given: Any) -> None:
    """Show tokens, money and time by agent, issue, repository and day."""
    set_fields(request := GetUsageRequest(page_size=PAGE_SIZE), _USAGE_FILTERS, given)
    asked = [group for group in request.group_by if group]
    # Scripts rely on one row for each agent, issue and day, so JSON splits by repository only if asked to.
    together = [group for group in _GROUPS if group != usage_pb2.USAGE_GROUP_REPOSITORY]
    tables = [asked or together] if asked or common("json") else [[group] for group in _GROUPS]
    for groups in tables:
        request.group_by[:] = groups
        answers = list(pages(client().usage.GetUsage, request))
        rows = [row for answer in answers for row in answer.rows]
        if views.printed_json(rows):
            return
        if not rows:
            terminal.remark("Nothing has been spent.")
            return
        views.rows(
            rows, {**{title: how for group in groups for title, how in _GROUPS[group].items()}, **_AMOUNTS}
        )
        terminal.say()
    total = answers[0].total
    terminal.say(
        ("Total: ", "bold"),
        ", ".join(filter(None, [views.count(total.tasks, "task"), views.spending(total.usage)])),
    )
    _explain_cost(total.usage)


def _explain_cost(spent: Usage) -> None:
    if spent.estimated_cost_usd:
        terminal.remark(f"~ marks an estimate: {views.money(spent.estimated_cost_usd)} comes from prices.")
    if spent.unpriced_tokens:
        terminal.warn("Unpriced tokens are in no cost, and count against no cap on money.")
    for model in spent.unpriced_models:
        terminal.suggest("Price its next ones", Remedy.SET_PRICE.command(model=model))


_EVENT_FILTERS = (
    Flag("--kind KIND", "filter.kinds", "Only about these; repeatable."),
    Flag("--issue ISSUE", "filter.issue", "Only about this issue and what belongs to it."),
    Flag("--chat CHAT", "filter.chat", "Only about this chat and what belongs to it."),
)


def _show_event(event: Event) -> None:
    status = event.status.rpartition("_STATUS_")[2].lower()
    node = event.record_id.removeprefix(f"{event.issue_id}-") if event.kind == RECORD_KIND_STEP else ""
    kind, action = views.cell(event, "kind").plain, views.cell(event, "action").plain
    terminal.say(
        (views.local_time(event.time), "dim"),
        f"  {kind:<13} {node or views.short(event.record_id):<8}  {action:<8}",
        (status, views.COLOURS.get(status, "")),
        (event.message and f"  {' '.join(event.message.split())}", "dim"),
    )


@click.command(cls=Command, params=[*options(ListEventsRequest, _EVENT_FILTERS), limit_option()])
@click.option("--follow", "-f", is_flag=True, help="Go on with new events. With --json, one a line.")
def events(follow: bool, limit: int | None, **given: Any) -> None:
    """Show the latest changes in the workspace, in order."""
    set_fields(request := ListEventsRequest(page_size=PAGE_SIZE, newest_first=True), _EVENT_FILTERS, given)
    latest = list(islice(paged(client().events.ListEvents, request), row_limit(limit)))[::-1]
    if not follow and views.printed_json(latest):
        return
    coming = (
        client().watch_events(request.filter, cursor=latest[-1].cursor if latest else "") if follow else ()
    )
    for batch in (latest, coming):
        for event in batch:
            if not views.printed_json(event, indent=None):
                _show_event(event)
