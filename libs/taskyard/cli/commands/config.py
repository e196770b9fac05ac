"""`taskyard apply` and `taskyard export`."""

import sys
from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.autopilots import AUTOPILOTS
from taskyard.cli.commands.forges import FORGES
from taskyard.cli.commands.notifiers import NOTIFIERS
from taskyard.cli.commands.people import PEOPLE
from taskyard.cli.commands.prices import PRICES
from taskyard.cli.commands.setup import AGENTS, REPOSITORIES
from taskyard.cli.commands.skills import SKILLS
from taskyard.cli.commands.workflows import WORKFLOWS
from taskyard.cli.connecting import supplying
from taskyard.cli.invocation import Command, client, common
from taskyard.client import skills
from taskyard.client.documents import Record, read_documents, write_documents, write_json
from taskyard.client.syntax import FILE_BYTES
from taskyard.core.errors import InvalidArgument
from taskyard.v1.config_pb2 import ApplyRequest, Document
from taskyard.v1.workspace_pb2 import GetWorkspaceRequest, Workspace

_KINDS = {
    "agent": AGENTS,
    "forge": FORGES,
    "repo": REPOSITORIES,
    "workflow": WORKFLOWS,
    "autopilot": AUTOPILOTS,
    "notifier": NOTIFIERS,
    "skill": SKILLS,
    "price": PRICES,
}
# Only an admin can apply people, so they are exported only on request.
_ON_REQUEST = {"person": PEOPLE}
_SUFFIXES = (".yaml", ".yml", ".json")


def _read(path: Path) -> list[Document]:
    if str(path) == "-":
        return read_documents(sys.stdin.buffer.read(FILE_BYTES + 1), "standard input", Path())
    if skills.is_skill(path) or skills.is_main_file(path):
        return [Document(skill=skills.read_skill(path))]
    if path.is_dir():
        inside = sorted(
            file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and file.is_file()
        )
        return [document for file in inside for document in _read(file)]
    with path.open("rb") as file:
        return read_documents(file.read(FILE_BYTES + 1), str(path), path.parent)


@click.command(cls=Command)
@click.option(
    "--file",
    "-f",
    "paths",
    required=True,
    multiple=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
    help="A YAML or JSON file, a folder of them, a skill's folder, or - for standard input. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
def apply(paths: tuple[Path, ...], dry_run: bool) -> None:
    """Create or replace the records in files, all or none."""
    documents = [document for path in paths for document in _read(path)]
    if not documents:
        raise InvalidArgument("There is no document to apply; `taskyard export` shows what they look like.")
    results = client().config.Apply(ApplyRequest(documents=documents, validate_only=dry_run)).results
    for document in () if dry_run else documents:
        if document.HasField("forge"):
            supplying.allow_hosts(document.forge)
    if not views.printed_json(results):
        terminal.say(
            terminal.columns(
                [each.kind, (each.name, "bold"), views.cell(each, "outcome")] for each in results
            )
        )
        if dry_run:
            terminal.remark("This was a dry run; nothing has changed.")


def _workspace_limits(name: str) -> Workspace:
    """A workspace without its name, so that its limits can be applied to any."""
    found = client().workspaces.GetWorkspace(GetWorkspaceRequest(workspace=name)).workspace
    budget = found.daily_budget if found.daily_budget.ByteSize() else None
    return Workspace(daily_budget=budget, max_open_reviews=found.max_open_reviews)


def _records(kind: str | None, names: tuple[str, ...]) -> list[Record]:
    records = [
        record
        for resource in ([(_KINDS | _ON_REQUEST)[kind]] if kind else _KINDS.values())
        for record in ([resource.call("Get", name) for name in names] or resource.every())
    ]
    # Programs that were written for the first release expect a name in each document that they get.
    if not kind and (limits := _workspace_limits("")).max_open_reviews:
        records.append(limits)
    return records


@click.command(cls=Command)
@click.argument(
    "kind", required=False, type=click.Choice([*_KINDS, *_ON_REQUEST, "workspace"], case_sensitive=False)
)
@click.argument("names", nargs=-1, metavar="[NAME]...")
def export(kind: str | None, names: tuple[str, ...]) -> None:
    """Print the set-up in the form that `apply` reads."""
    records = (
        [_workspace_limits(name) for name in names or [""]] if kind == "workspace" else _records(kind, names)
    )
    click.echo(write_json(records) if common("json") else write_documents(records), nl=False)
