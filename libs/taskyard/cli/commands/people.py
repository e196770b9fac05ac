"""People, `taskyard whoami` and `taskyard audit`."""

from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.login import console_address
from taskyard.cli.flags import Flag, options, set_fields
from taskyard.cli.invocation import Command, client
from taskyard.cli.resources import Resource, limit_option, show_list
from taskyard.v1.event_pb2 import ListAuditEntriesRequest
from taskyard.v1.person_pb2 import Person
from taskyard.v1.session_pb2 import CreateSignInLinkRequest, EndSessionsRequest
from taskyard.v1.token_pb2 import GetCallerRequest

PEOPLE = Resource(
    Person,
    "people",
    columns={name: name for name in ("name", "email", "role", "disabled", "accounts")},
    flags=[
        Flag("--email ADDRESS", "email", "The address with which they sign in at an identity provider."),
        Flag("--role ROLE", "role", "What they may do; member by default."),
        Flag("--account FORGE=LOGIN", "accounts", "Their login on a forge. Repeatable."),
    ],
    when_empty="Add one with `taskyard person create NAME --email ADDRESS`.",
    plural="People",
)
person = PEOPLE.group("person", "Manage the people of the team.", "create list get update")


def _set_disabled(key: str, *, disabled: bool) -> Person:
    changed: Person = PEOPLE.call(
        "Update", Person(id=key, disabled=disabled), update_mask={"paths": ["disabled"]}
    )
    return changed


@person.command()
@click.argument("key", metavar="PERSON")
def disable(key: str) -> None:
    """End a person's tokens and sessions at once, and let them sign in no more."""
    PEOPLE.report(_set_disabled(key, disabled=True), "Disabled")


@person.command()
@click.argument("key", metavar="PERSON")
def enable(key: str) -> None:
    """Let a disabled person sign in again. Their old tokens stay revoked."""
    PEOPLE.report(_set_disabled(key, disabled=False), "Enabled")


@person.command()
@click.argument("key", metavar="[PERSON]", default="")
def invite(key: str) -> None:
    """Print a link that signs a person in to the console, once. Without a name, it is for you."""
    link = client().sessions.CreateSignInLink(CreateSignInLinkRequest(person=key))
    if not views.printed_json(link):
        terminal.remark(f"This link works once, and expires {views.when(link.expire_time)}:")
        terminal.say(f"{console_address(client())}/login#token={link.secret}")


@person.command("sign-out")
@click.argument("key", metavar="PERSON")
def sign_out(key: str) -> None:
    """End a person's sessions in every browser, and their unused links."""
    ended = client().sessions.EndSessions(EndSessionsRequest(person=PEOPLE.call("Get", key).id))
    views.report(ended, f"Ended {views.count(ended.ended_count, 'session')}.")


@click.command(cls=Command)
def whoami() -> None:
    """Say who you are, with which rights, and where."""
    caller = client().tokens.GetCaller(GetCallerRequest())
    place = f"in workspace {caller.workspace} at {client().connection.endpoint.address}"
    nobody = "" if caller.person or caller.task_id else " This token belongs to no person."
    views.report(caller, (caller.name, "bold"), f" ({views.cell(caller, 'kind')}), {place}.{nobody}")


_AUDIT: views.Columns = {
    "when": lambda entry: views.local_time(entry.time),
    "who": "actor",
    "did": "method",
    "to": "subject",
    "detail": "detail",
}
_FILTERS = (
    Flag("--actor NAME", "actor", "Only what this person, agent or token did."),
    Flag("--issue ISSUE", "issue", "Only what concerns this issue."),
)


@click.command(cls=Command, params=[*options(ListAuditEntriesRequest, _FILTERS), limit_option()])
def audit(limit: int | None, **given: Any) -> None:
    """List who did what, newest first."""
    set_fields(request := ListAuditEntriesRequest(), _FILTERS, given)
    method = client().events.ListAuditEntries
    show_list(method, request, limit, lambda found: views.rows(found, _AUDIT), "Nothing is recorded.")
