"""Showing what a task or an issue changed."""

import json
import sys

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import common
from taskyard.v1.work_pb2 import DiffSummary, Work

stat_option = click.option("--stat", is_flag=True, help="Show only the summary.")

_STYLES = (
    ("diff ", "bold"),
    ("+++ ", "bold"),
    ("--- ", "bold"),
    ("@@", "cyan"),
    ("+", "green"),
    ("-", "red"),
)


def _summarise(name: str, summary: DiffSummary) -> None:
    terminal.say(f" {name}: ", views.changes(summary))
    rows: list[list[terminal.Part]] = [
        [
            f"   {file.old_path} → {file.path}" if file.old_path else f"   {file.path}",
            ("binary", "dim") if file.binary else (f"+{file.insertions}", "green"),
            ("" if file.binary else f"-{file.deletions}", "red"),
        ]
        for file in summary.files
    ]
    if rows:
        terminal.say(terminal.columns(rows))
    if unlisted := summary.files_changed - len(summary.files):
        terminal.say((f"   and {unlisted:,} more", "dim"))


def show_diff(work: Work, patch: bytes, *, total: bool, stat: bool) -> None:
    """A pipe gets the patch's very bytes. `git apply` skips the summary before them."""
    readable = patch.decode(errors="replace")
    if common("json"):
        click.echo(json.dumps({"work": views.as_json(work), "patch": "" if stat else readable}, indent=2))
        return
    for repository in work.repositories:
        _summarise(repository.name, repository.total_changes if total else repository.task_changes)
    if stat or not patch:
        return
    terminal.say()
    if not sys.stdout.isatty():
        click.echo(patch, nl=False)
        return
    for line in readable.removesuffix("\n").split("\n"):
        style = next((style for start, style in _STYLES if line.startswith(start)), "")
        terminal.stream([(line, style), ("\n", "")])
