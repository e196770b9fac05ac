"""`taskyard connect`: tying the clone around the current folder to its forge."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.connecting import records, supplying
from taskyard.cli.invocation import Command, client, read_text
from taskyard.client import paged
from taskyard.core.connector_secrets import git_secret_of, is_meant_for_connector
from taskyard.core.errors import FailedPrecondition, InvalidArgument, Unavailable
from taskyard.core.forges.addresses import path_on_forge
from taskyard.v1.config_pb2 import ApplyRequest, Document
from taskyard.v1.forge_pb2 import Forge, ListForgesRequest
from taskyard.v1.repository_pb2 import MergeMethod, Repository

if TYPE_CHECKING:
    import httpx

_TYPES = click.Choice(["github", "gitlab", "gitea", "forgejo"], case_sensitive=False)
_MERGES = click.Choice(["squash", "merge", "rebase"], case_sensitive=False)


@dataclass(frozen=True)
class _Options:
    remote: str
    name: str
    agent: str
    workflow: str
    label: str
    merge: str | None
    token: str
    git_token: str
    app_id: str
    app_key: Path | None
    type: str | None
    url: str
    api_url: str


def _address(typed: str) -> str:
    if typed and not re.fullmatch(r"(?i)https?://[\w.:\[\]-]+(/[\w.~/-]*)?", typed.strip(), re.ASCII):
        raise ValueError("write it like https://git.example.com")
    return typed.strip().rstrip("/")


@click.command(cls=Command)
@click.option("--agent", default="", help="Who does labelled issues; by default the workspace's only agent.")
@click.option("--workflow", default="", help="The workflow to start, in place of an agent.")
@click.option("--label", default="", help="The label that hands an issue over; `agent` by default.")
@click.option("--merge", type=_MERGES, help="Merge what is approved and green; by default people do.")
@click.option("--token", default="", help="In place of the login of gh or glab; - asks for it or reads it.")
@click.option("--git-token", default="", help="A token to lend to runtimes that cannot push; - as above.")
@click.option("--app-id", default="", metavar="ID", help="A GitHub App, in place of a token.")
@click.option("--app-key", type=click.Path(dir_okay=False, path_type=Path), help="The app's private key.")
@click.option("--name", default="", help="The name of a new repository; by default the forge's.")
@click.option("--remote", default="origin", help="The remote that leads to the forge; origin by default.")
@click.option("--type", type=_TYPES, help="The kind of forge, if it cannot be found out.")
@click.option("--url", type=_address, default="", metavar="URL", help="The forge's address, if unusual.")
@click.option("--api-url", type=_address, default="", metavar="URL", help="The root of its API, if unusual.")
def connect(**given: Any) -> None:
    """Tie this clone's repository to its forge, for labelled issues and pull requests."""
    import httpx

    options = _Options(**given)
    if bool(options.app_id) != bool(options.app_key) or (options.app_id and options.token):
        raise click.UsageError("Give either --token, or --app-id with --app-key.")
    try:
        with httpx.Client(timeout=20, headers={"user-agent": "Taskyard"}) as http:
            _connect(options, http)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise Unavailable(f"The forge does not answer ({cause}); give its web address with --url.") from error


def _connect(options: _Options, http: "httpx.Client") -> None:
    from taskyard.cli.connecting import finding, rights

    url = finding.remote_url(options.remote)
    known = list(paged(client().forges.ListForges, ListForgesRequest(page_size=1000)))
    forge = records.forge_at(options.url or finding.site_of(url, known), options.api_url, known)
    if not (path := path_on_forge(forge.url, url)):
        raise InvalidArgument(f"The remote is {url}, which names no repository like team/shop.")
    forge.type = (options.type or forge.type or finding.type_of(forge.url, http)).replace("forgejo", "gitea")
    records.choose_sign_in(forge, options.app_id, bool(options.token))
    if options.git_token and forge.app_id:
        raise InvalidArgument("--git-token: an app makes its own tokens for runtimes, so leave this out.")
    repository = records.repository_at(url, forge, options.name)
    records.choose_intake(repository, options.label, options.agent, options.workflow)
    if options.merge:
        repository.merge = MergeMethod.Value(f"MERGE_METHOD_{options.merge.upper()}")
        repository.pull_request = True
    documents = [Document(forge=forge), Document(repository=repository)]
    request = ApplyRequest(documents=documents, validate_only=True)
    client().config.Apply(request)  # Nobody is asked for a token, and none is saved, for records that fail.

    secret = _given_secret(options, forge)
    if not (secret or forge.app_id):
        secret, program = finding.login_for(forge)
        if program:
            terminal.remark(f"Using your login of {program}; `--token -` gives the bot another account.")
        secret = secret or _ask_for_token(forge, rights.NEEDED[forge.type])
    account = rights.check(http, forge, path, secret)

    secrets = {forge.token_secret or forge.app_key_secret: secret}
    if options.git_token:
        secrets[git_secret_of(forge.token_secret)] = _typed(options.git_token, "Token for runtimes")
    is_here = supplying.is_connector_here()
    files = [supplying.save_secret(name, value) for name, value in secrets.items() if is_here]
    supplying.allow_hosts(forge)
    request.validate_only = False
    if not views.printed_json(client().config.Apply(request).results):
        terminal.say("Connected ", (repository.name, "bold"), f" to {path} on {forge.url}, as {account}.")
        _say_what_follows(repository)
    for file in files:
        terminal.remark(f"The connector reads its secret from {file}.")
    if not is_here:
        _say_what_the_connector_needs(forge, list(secrets))


def _given_secret(options: _Options, forge: Forge) -> str:
    """The token or key that the options give, or else the one that the connector has already."""
    if options.app_key:
        return options.app_key.read_text(encoding="utf-8-sig", errors="replace").strip()
    if options.token:
        return _typed(options.token, "Token")
    name = forge.token_secret or forge.app_key_secret
    secret = supplying.read_secret(name) if supplying.is_connector_here() else ""
    secret = secret or (os.environ.get(name, "").strip() if is_meant_for_connector(name, ()) else "")
    if forge.app_id and not secret:
        raise FailedPrecondition(f"{forge.name} uses an app; give --app-id {forge.app_id} and --app-key.")
    return secret


def _typed(typed: str, question: str) -> str:
    is_asked = typed == "-" and sys.stdin.isatty()
    token = str(click.prompt(question, hide_input=True, err=True) if is_asked else read_text(typed)).strip()
    if not token:
        raise InvalidArgument(f"{question}: it is empty.")
    return token


def _ask_for_token(forge: Forge, needed: str) -> str:
    wanted = f"a token for {forge.url}, with {needed}"
    if not sys.stdin.isatty():
        raise FailedPrecondition(f"This needs {wanted}; pipe it into `taskyard connect --token -`.")
    terminal.remark(f"Make {wanted}.")
    return _typed("-", "Token")


def _say_what_follows(repository: Repository) -> None:
    intake = repository.intake
    if not repository.HasField("intake"):
        terminal.suggest("Say who does labelled issues", "taskyard connect --agent AGENT")
    elif intake.label:
        terminal.say(
            f"Label an issue `{intake.label}` there, and {intake.agent or intake.workflow} takes it."
        )
    terminal.suggest("See how the connector fares", f"taskyard forge get {repository.forge}")


def _say_what_the_connector_needs(forge: Forge, names: list[str]) -> None:
    what = "the text of the app's key" if forge.app_id else "the token"
    lines = [f"{name}=<{'the token for runtimes' if place else what}>" for place, name in enumerate(names)]
    lines.append(f"TASKYARD_CONNECTOR_HOST={','.join(supplying.hosts_of(forge))}")
    terminal.warn(
        "The connector runs elsewhere, and no secret was sent to it. Unless it has these variables already, "
        "add them, keep any hosts that it has, and restart it:\n  " + "\n  ".join(lines)
    )
