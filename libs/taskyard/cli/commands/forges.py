"""Forges: the servers that hold a team's issues and pull requests."""

import click

from taskyard.cli import terminal, views
from taskyard.cli.connecting import supplying
from taskyard.cli.flags import Flag
from taskyard.cli.invocation import client
from taskyard.cli.resources import Resource
from taskyard.v1.forge_pb2 import Forge, SetForgeWebhookRequest


def _show(record: Forge) -> None:
    health = record.health
    views.page(record, hidden=["health"])
    if health.account:
        left = f", with {health.requests_left:,} requests left" if health.HasField("requests_left") else ""
        terminal.say(f"\nThe connector acts as {health.account}{left} ({views.when(health.report_time)}).")
    for problem in health.problems:
        terminal.say(("✗ ", "red"), problem.repository and f"{problem.repository}: ", problem.message)
        if problem.remedy:
            terminal.say("  ", problem.remedy)


def _state(record: Forge) -> terminal.Part:
    if problems := record.health.problems:
        return views.count(len(problems), "problem"), "red"
    return ("ready", "green") if record.health.account else ("starting", "dim")


class _Forges(Resource):
    def report(self, record: Forge, done: str) -> None:
        """Say what was done. Under `up`, the connector may call a forge that was saved from here."""
        if done != "Deleted":
            supplying.allow_hosts(record)
        super().report(record, done)


FORGES = _Forges(
    Forge,
    "forges",
    columns={"name": "name", "type": "type", "state": _state, "url": "url"},
    show=_show,
    flags=[
        Flag("--type TYPE", "type", "One of: github, gitlab, gitea. Forgejo is gitea.", required=True),
        Flag("--url URL", "url", "Where browsers reach it.", required=True),
        Flag("--token-secret VAR", "token_secret", "The connector's secret that holds the token."),
        Flag("--app-id ID", "app_id", "A GitHub App, in place of a token."),
        Flag("--app-key-secret VAR", "app_key_secret", "The connector's secret that holds the app's key."),
        Flag("--api-url URL", "api_url", "The root of its API, if that is not the usual one."),
        Flag("--mention NAME", "mention", "The name whose mention starts work; by default the account's."),
        Flag("--poll-interval DURATION", "poll_interval", "How often to ask for news; 30s by default."),
    ],
    when_empty="Run `taskyard connect` in a clone.",
)
forge = FORGES.group("forge", "Manage forges: GitHub, GitLab and Gitea.", "create list get update delete")


@forge.command()
@click.argument("key", metavar="FORGE")
@click.option("--remove", is_flag=True, help="Take its webhook away.")
def webhook(key: str, remove: bool) -> None:
    """Make a new secret for the forge's webhook, which makes the connector quicker."""
    answer = client().forges.SetForgeWebhook(SetForgeWebhookRequest(forge=key, remove=remove))
    if views.printed_json(answer):
        return
    if remove:
        terminal.say(f"Removed the webhook of {answer.forge.name}.")
        return
    terminal.say(
        terminal.columns(
            [
                [("Address", "dim"), f"GATEWAY/hooks/forges/{answer.forge.id}"],
                [("Secret", "dim"), answer.signing_key],
            ]
        )
    )
    terminal.remark("Enter these on the forge, with JSON as the content type. The secret is shown only now.")
