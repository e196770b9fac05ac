"""`taskyard issue import`."""

import functools
from typing import IO

import click

from taskyard.cli import terminal, views
from taskyard.cli.git import reference
from taskyard.cli.invocation import Command, client
from taskyard.client.issue_files import read_issues
from taskyard.client.syntax import FILE_BYTES
from taskyard.core.errors import InvalidArgument
from taskyard.v1.issue_pb2 import ImportEntry, ImportIssuesRequest
from taskyard.v1.repository_pb2 import RepositoryRef

_COLUMNS: views.Columns = {
    "#": lambda result: str(result.issue.number),
    "name": "name",
    "status": lambda result: views.cell(result.issue, "status"),
    "title": lambda result: result.issue.title,
    "note": lambda result: "It has that key already, and stays as it is." if result.existed else "",
}


@click.command("import", cls=Command)
@click.argument("file", type=click.File("rb"))
@click.option("--assign", "agent", default="", metavar="AGENT", help="The agent of those that name none.")
@click.option(
    "--repo",
    "repos",
    multiple=True,
    metavar="PATH|URL|NAME",
    help="Where those work that name no repository.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be filed, and change nothing.")
def import_(file: IO[bytes], agent: str, repos: tuple[str, ...], dry_run: bool) -> None:
    """File the issues in a YAML or JSON file, with their dependencies, all or none."""
    entries = read_issues(file.read(FILE_BYTES + 1), getattr(file, "name", "standard input"))
    if not entries:
        raise InvalidArgument("There is no issue to import; write a list in which each has a `title`.")
    _fill_in(entries, agent, repos)
    results = (
        client().issues.ImportIssues(ImportIssuesRequest(entries=entries, validate_only=dry_run)).results
    )
    if not views.printed_json(results):
        views.rows(results, _COLUMNS)
        if dry_run:
            terminal.remark("This was a dry run; nothing was filed.")


def _fill_in(entries: list[ImportEntry], agent: str, repos: tuple[str, ...]) -> None:
    """Apply the defaults, and say of each path on which machine it is, as `--repo` does."""
    located = functools.cache(lambda typed: RepositoryRef(**reference(typed)))
    for issue in (entry.issue for entry in entries):
        issue.assignee = issue.assignee or ("" if issue.workflow or issue.tries else agent)
        for ref in issue.repositories:
            if not ref.host and not (ref.name and ref.url):
                found = located(ref.url or ref.name)
                ref.ClearField("name")
                ref.MergeFrom(found)
        if not issue.repositories:
            issue.repositories.extend(map(located, repos))


COMMANDS = (import_,)
