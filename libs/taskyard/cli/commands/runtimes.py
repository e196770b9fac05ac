"""Runtimes."""

from collections.abc import Iterable

import click
from rich.table import Table

from taskyard.cli import terminal, views
from taskyard.cli.resources import Resource
from taskyard.core.providers import CODING_TOOLS
from taskyard.core.remedies import Remedy
from taskyard.core.text import format_size
from taskyard.v1.runtime_pb2 import PROVIDER_STATE_READY, ProviderInfo, Runtime


def show_tools(providers: Iterable[ProviderInfo]) -> None:
    """Print each coding tool's state and version, with its remedy and who pays for it."""
    grid = Table.grid(padding=(0, 2))  # Unlike our own tables, a grid wraps a long remedy within its column.
    for tool in providers:
        if tool.name in CODING_TOOLS:
            remedy = terminal.text((f"{tool.remedy} {tool.billing}".strip(), "dim"))
            grid.add_row(*(views.cell(tool, name) for name in ("name", "state", "version")), remedy)
    terminal.console().print(grid)


def _show(found: Runtime) -> None:
    views.page(found, hidden=["providers", "holds"])
    terminal.heading("Tools")
    show_tools(found.providers)


def _ready_tools(found: Runtime) -> str:
    ready = (tool for tool in found.providers if tool.state == PROVIDER_STATE_READY)
    return ", ".join(f"{tool.name} {tool.version}".strip() for tool in ready if tool.name in CODING_TOOLS)


RUNTIMES = Resource(
    Runtime,
    "runtimes",
    columns={
        "name": "name",
        "status": "status",
        "slots": lambda found: f"{found.used_slots}/{found.slots}",
        "heard": "heartbeat_time",
        "free disk": lambda found: (
            format_size(found.free_disk_bytes) if found.HasField("free_disk_bytes") else ""
        ),
        "labels": "labels",
        "tools": _ready_tools,
        "held": "hold_message",
    },
    show=_show,
    when_empty=f"Start one with `{Remedy.START_RUNTIME.command()}`.",
)
runtime = RUNTIMES.group(
    "runtime", "Show and steer the machines that run tasks.", "list get pause resume delete"
)


@runtime.command()
@click.argument("key", metavar="RUNTIME")
@click.option("--paused/--no-paused", default=None, help="Whether it gets no new task.")
@click.option(
    "--lift-holds", is_flag=True, help="Let tools that met a quota or could not work take tasks at once."
)
def update(key: str, paused: bool | None, lift_holds: bool) -> None:
    """Change a runtime."""
    paths = ["paused"] * (paused is not None) + ["quota_holds", "holds"] * lift_holds
    if not paths:
        raise click.UsageError("Say what to change.")
    RUNTIMES.report(
        RUNTIMES.call("Update", Runtime(id=key, paused=bool(paused)), update_mask={"paths": paths}), "Updated"
    )
