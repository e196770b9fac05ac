"""Skills."""

from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.resources import Resource
from taskyard.client.skills import read_skill
from taskyard.core import skills
from taskyard.core.text import headline
from taskyard.v1.skill_pb2 import Skill

_FOLDER = click.argument("folder", type=click.Path(exists=True, path_type=Path))


def _show(record: Skill) -> None:
    views.page(record, hidden=["files"])
    terminal.heading("Files")
    terminal.say(
        terminal.columns([file.path, views.count(len(skills.content(file)), "byte")] for file in record.files)
    )


SKILLS = Resource(
    Skill,
    "skills",
    columns={
        "name": "name",
        "files": lambda record: str(len(record.files)),
        "description": lambda record: headline(record.description),
    },
    show=_show,
    when_empty="Store one with `taskyard skill create FOLDER`.",
)
skill = SKILLS.group("skill", "Manage skills: folders of know-how that agents name.", "list get delete")


@skill.command()
@_FOLDER
def create(folder: Path) -> None:
    """Store the skill in a folder, under the name in its SKILL.md."""
    SKILLS.report(SKILLS.call("Create", read_skill(folder)), "Created")


@skill.command()
@_FOLDER
@click.option("--etag", help="Refuse if it was edited since `get --json` gave this etag.")
def update(folder: Path, etag: str | None) -> None:
    """Replace a stored skill's files with those in a folder."""
    SKILLS.report(SKILLS.call("Update", read_skill(folder), etag=etag), "Updated")
