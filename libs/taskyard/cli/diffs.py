"""Showing what a task or an issue changed."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import client, common
from taskyard.core import dependencies, issues, patches
from taskyard.core.errors import Unimplemented
from taskyard.v1.issue_pb2 import Branch
from taskyard.v1.work_pb2 import DiffSummary, FileChange, Work

stat_option = click.option("--stat", is_flag=True, help="Show only the summary.")

_STYLES = (
    ("diff ", "bold"),
    ("+++ ", "bold"),
    ("--- ", "bold"),
    ("@@", "cyan"),
    ("+", "green"),
    ("-", "red"),
)


def _summarise(name: str, summary: DiffSummary, files: Sequence[FileChange]) -> None:
    terminal.say(f" {name}: ", views.changes(summary))
    rows: list[list[terminal.Part]] = [
        [
            f"   {file.old_path} → {file.path}" if file.old_path else f"   {file.path}",
            ("binary", "dim") if file.binary else (f"+{file.insertions}", "green"),
            ("" if file.binary else f"-{file.deletions}", "red"),
        ]
        for file in files
    ]
    if rows:
        terminal.say(terminal.columns(rows))
    if unlisted := summary.files_changed - len(files):
        terminal.say((f"   and {unlisted:,} more", "dim"))


def _summarise_all(work: Work, total: bool) -> None:
    summaries = [each.total_changes if total else each.task_changes for each in work.repositories]
    is_short = any(summary.files_changed > len(summary.files) for summary in summaries)
    everything: list[FileChange] = []
    with suppress(Unimplemented):  # A server of release 0.1.0 has only the summaries.
        everything = client().changed_files(work, total=total) if is_short else []
    for repository, summary in zip(work.repositories, summaries, strict=True):
        own = [file for file in everything if file.path.startswith(patches.folder_of(work, repository))]
        _summarise(repository.name, summary, own or summary.files)


def caveats(branch: Branch) -> list[str]:
    """What a reader of a branch's files must know: that they are unfinished, and what their check gave."""
    notes = ["This work is unfinished."] if branch.unfinished else []
    if left_out := sorted(issues.left_out_issues(branch.work)):
        notes.append(
            f"The branch also holds the work of {dependencies.named(left_out)}, which its diff leaves out."
        )
    if branch.HasField("check_result"):
        result = branch.check_result
        outdated = "" if result.commit == branch.work.commit else ", which is an earlier commit"
        notes.append(
            f"The check {'passed' if result.passed else 'failed'} at {views.short(result.commit)}{outdated}."
        )
    return notes


def show_diff(work: Work, patch: bytes, *, total: bool, stat: bool, branch: Branch | None = None) -> None:
    """A pipe gets the patch's very bytes. `git apply` skips the summary before them."""
    if common("json"):
        about = {
            name: value for name, value in (views.as_json(branch) if branch else {}).items() if name != "work"
        }
        views.print_json(
            {"work": views.as_json(work), "patch": "" if stat else patch.decode(errors="replace"), **about}
        )
        return
    for note in caveats(branch) if branch else ():
        terminal.say((f" {note}", "bold"))
    _summarise_all(work, total)
    if stat or not patch:
        return
    terminal.say()
    if not sys.stdout.isatty():
        click.echo(patch, nl=False)
        return
    # A carriage return is shown, or a change of line endings would look like two equal lines.
    readable = patches.without_binary_content(patch).decode(errors="backslashreplace").replace("\r", "^M")
    for line in readable.removesuffix("\n").split("\n"):
        style = next((style for start, style in _STYLES if line.startswith(start)), "")
        terminal.stream([(line, style), ("\n", "")])
