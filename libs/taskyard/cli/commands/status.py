"""`taskyard status`."""

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.runtimes import RUNTIMES
from taskyard.cli.invocation import Command, client
from taskyard.v1.status_pb2 import GetStatusRequest, GetStatusResponse, StatusEntry, StatusSection

_SECTIONS = {
    "needs_you": "Needs you",
    "ready_to_merge": "Ready to merge",
    "failed": "Failed",
    "running": "Running",
    "waiting": "Waiting",
}
_ROWS = 5


def _name(entry: StatusEntry) -> str:
    if entry.issue_number:
        return f"#{entry.issue_number}"
    return views.short(entry.task_id or entry.inbox_item_id)


def _show_section(title: str, section: StatusSection) -> None:
    terminal.heading(f"{title} ({section.total:,})")
    width = max(len(_name(entry)) for entry in section.entries)
    for entry in section.entries:
        cost = views.cost(entry.usage)
        terminal.say((f"  {_name(entry):<{width}}  ", "dim"), entry.title, (cost and f"  {cost}", "dim"))
        views.show_standing(entry.standing, indent=width + 4)
    if more := section.total - len(section.entries):
        terminal.say((f"  and {more:,} more; --limit shows more.", "dim"))


def _show_spending(found: GetStatusResponse) -> None:
    spent = ", ".join(
        filter(None, [views.count(found.today.tasks, "task"), views.spending(found.today.usage)])
    )
    cap = views.cell(found.workspace, "daily_budget").plain
    terminal.say("\n", ("Today: ", "bold"), spent, (cap and f" (daily cap: {cap})", "dim"))


@click.command(cls=Command)
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1, 200),
    default=_ROWS,
    show_default=True,
    metavar="N",
    help="The most to show in each section.",
)
def status(limit: int) -> None:
    """Show what needs you, what runs, what waits and why, and today's spending."""
    found = client().status.GetStatus(GetStatusRequest(limit=limit))
    if views.printed_json(found):
        return
    terminal.say((f"Workspace {found.workspace.name}", "bold"))
    for problem in found.problems:
        views.show_problem(problem)
    sections = {title: getattr(found, field) for field, title in _SECTIONS.items()}
    for title, section in sections.items():
        if section.entries:
            _show_section(title, section)
    if not any(section.entries for section in sections.values()):
        terminal.say("Nothing needs you, and nothing runs or waits.")
    if found.runtimes:
        terminal.heading("Runtimes")
        views.rows(found.runtimes, RUNTIMES.columns)
    _show_spending(found)
