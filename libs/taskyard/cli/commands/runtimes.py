"""Runtimes."""

import time
from collections.abc import Iterable

import click
from rich.table import Table

from taskyard.cli import terminal, views
from taskyard.cli.invocation import client, seconds
from taskyard.cli.resources import Resource
from taskyard.core import times
from taskyard.core.providers import CODING_TOOLS
from taskyard.core.remedies import Remedy
from taskyard.core.text import format_size
from taskyard.rpc.home import Profile
from taskyard.rpc.joining import is_only_for_this_machine, join_line
from taskyard.v1.runtime_pb2 import (
    PROVIDER_STATE_READY,
    RUNTIME_STATUS_ONLINE,
    InviteRuntimeRequest,
    ProviderInfo,
    Runtime,
)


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
        "owner": "owner",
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
@click.option("--owner", metavar="PERSON", help="Take only this person's work; empty for everyone's.")
@click.option(
    "--lift-holds", is_flag=True, help="Let tools that met a quota or could not work take tasks at once."
)
def update(key: str, paused: bool | None, owner: str | None, lift_holds: bool) -> None:
    """Change a runtime."""
    paths = (
        ["paused"] * (paused is not None)
        + ["owner"] * (owner is not None)
        + ["quota_holds", "holds"] * lift_holds
    )
    if not paths:
        raise click.UsageError("Say what to change.")
    RUNTIMES.report(
        RUNTIMES.call(
            "Update", Runtime(id=key, paused=bool(paused), owner=owner or ""), update_mask={"paths": paths}
        ),
        "Updated",
    )


@runtime.command()
@click.argument("key", metavar="RUNTIME")
@click.option("--no-wait", is_flag=True, help="Return before its runs have saved their work.")
def drain(key: str, no_wait: bool) -> None:
    """Pause a runtime, and move its runs elsewhere with their work. `resume` undoes it."""
    found = RUNTIMES.call("Drain", key)
    while not no_wait and found.used_slots and found.paused and found.status == RUNTIME_STATUS_ONLINE:
        time.sleep(0.2)
        found = RUNTIMES.call("Get", found.id)
    RUNTIMES.report(found, "Paused" if found.used_slots else "Drained")


@runtime.command()
@click.option("--owner", metavar="PERSON", help="Have it take only this person's work.")
@click.option("--expires", type=seconds, metavar="DURATION", help="How long the line works; 1h by default.")
@click.option("--address", metavar="HOST:PORT", help="How that machine reaches the scheduler.")
def invite(owner: str | None, expires: float | None, address: str | None) -> None:
    """Print the line with which another machine joins as a runtime."""
    endpoint = client().connection.endpoint
    address = address or Profile.load().switched_to(endpoint.address).public_server or endpoint.address
    is_local = is_only_for_this_machine(address)
    valid_for = times.duration(round((expires or 0) * times.SECOND))
    invited = client().runtimes.InviteRuntime(InviteRuntimeRequest(owner=owner or "", valid_for=valid_for))
    if views.printed_json(invited):
        return
    if is_local:
        terminal.warn(
            "Only this machine can reach that address; for others, use `taskyard up --listen 0.0.0.0`."
        )
    until = times.spoken_moment(times.micros(invited.expire_time))
    terminal.remark(
        f"Run this on the other machine. It works once, until {until}; --service keeps it running."
    )
    click.echo(join_line(address, invited.code, endpoint))
