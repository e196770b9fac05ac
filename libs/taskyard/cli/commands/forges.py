"""Forges: the servers that hold a team's issues and pull requests."""

from taskyard.cli.flags import Flag
from taskyard.cli.resources import Resource
from taskyard.v1.forge_pb2 import Forge

FORGES = Resource(
    Forge,
    "forges",
    columns={"name": "name", "type": "type", "url": "url"},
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
