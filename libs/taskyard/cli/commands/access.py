"""Workspaces and tokens."""

import sys
from dataclasses import replace
from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.flags import Flag, budget, options, set_fields
from taskyard.cli.resources import Resource
from taskyard.core.remedies import Remedy
from taskyard.rpc.home import Profile
from taskyard.v1.token_pb2 import Token
from taskyard.v1.workspace_pb2 import Workspace

WORKSPACES = Resource(
    Workspace,
    "workspaces",
    columns={"name": "name", "paused": "paused", "created": "create_time", "daily budget": "daily_budget"},
    flags=[
        *budget("daily", "daily_budget", "a day"),
        Flag(
            "--max-open-reviews N",
            "max_open_reviews",
            "Start no new issue while this many wait for people; 0 for no limit.",
        ),
    ],
)
workspace = WORKSPACES.group("workspace", "Manage workspaces: the tenants.", "create list get update")


@workspace.command()
@click.argument("key", metavar="[WORKSPACE]", default="")
@click.option(
    "--now", is_flag=True, help="Also stop the live runs. Their work is kept, and no attempt is used up."
)
def pause(key: str, now: bool) -> None:
    """Start nothing new in a workspace; by default, in the one that you act in."""
    paused = WORKSPACES.call(
        "Update", Workspace(id=key, paused=True), update_mask={"paths": ["paused"]}, stop_runs=now
    )
    ending = ", and stopped its runs." if now else "."
    then = {"Go on": Remedy.RESUME_WORKSPACE.command(workspace=paused.name)}
    views.report(paused, "Paused workspace ", (paused.name, "bold"), ending, then=then)


@workspace.command()
@click.argument("key", metavar="[WORKSPACE]", default="")
def resume(key: str) -> None:
    """Let a paused workspace work again. Runs that were stopped go on where they were."""
    WORKSPACES.report(
        WORKSPACES.call("Update", Workspace(id=key), update_mask={"paths": ["paused"]}), "Resumed"
    )


@workspace.command()
@click.argument("key", metavar="WORKSPACE")
def use(key: str) -> None:
    """Act in this workspace from now on."""
    found = WORKSPACES.call("Get", key)
    replace(Profile.load(), workspace=found.name).save()
    WORKSPACES.report(found, "Now using")


@workspace.command()
@click.argument("key", metavar="WORKSPACE")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even at a terminal.")
def delete(key: str, yes: bool) -> None:
    """Delete a workspace and all its records."""
    found = WORKSPACES.call("Get", key)
    if not yes and sys.stdin.isatty():
        click.confirm(f"Delete workspace {found.name} and all its records?", abort=True, err=True)
    WORKSPACES.call("Delete", found.id)
    if (profile := Profile.load()).workspace == found.name:
        replace(profile, workspace="").save()
    WORKSPACES.report(found, "Deleted")


_EXPIRES = Flag("--expires WHEN", "expire_time", "When it stops working: a time, or a duration such as 30d.")
_NEW_TOKEN = (
    Flag("--kind KIND", "kind", "What it may do; with --person, by default what their role may."),
    Flag("--person NAME", "person", "Whose it is."),
    Flag("--name NAME", "name", "What it is for. If it is no person's, its comments bear this name."),
    _EXPIRES,
)
TOKENS = Resource(
    Token,
    "tokens",
    columns={
        "id": "id",
        "name": "name",
        "kind": "kind",
        "person": "person",
        "created": "create_time",
        "last used": "last_use_time",
        "expires": "expire_time",
        "revoked": "revoke_time",
    },
    flags=[_EXPIRES],
)
token = TOKENS.group("token", "Manage the tokens of people, scripts and runtimes.", "list get update")


@token.command()
@click.argument("key", metavar="TOKEN")
@click.option(
    "--descendants", is_flag=True, help="Also end the tokens that it made, and those that they made."
)
def revoke(key: str, descendants: bool) -> None:
    """End a token for good."""
    answer = TOKENS.answer("Revoke", key, descendants=descendants)
    TOKENS.report(answer.token, "Revoked")
    if descendants:
        terminal.remark(
            f"Also revoked {views.count(len(answer.descendants), 'token')} that descended from it."
        )


@token.command(params=options(Token, _NEW_TOKEN, creating=True))
def create(**given: Any) -> None:
    """Create a token, and print its secret."""
    set_fields(wanted := Token(), _NEW_TOKEN, given)
    if not (wanted.kind or wanted.person):
        raise click.UsageError("Give --kind or --person.")
    created = TOKENS.call("Create", wanted)
    if created.expire_time != wanted.expire_time:
        terminal.warn(
            f"It expires {views.when(created.expire_time)}, since it cannot outlive your own token."
        )
    if not views.printed_json(created):
        terminal.remark(f"Created token {created.name} ({created.id}). Its secret is shown only this once:")
        terminal.say(created.secret)
