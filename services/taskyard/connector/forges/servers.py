"""The one list of the kinds of forge."""

from collections.abc import Callable

import httpx

from taskyard.connector.forges.gitea import Gitea
from taskyard.connector.forges.github import GitHub
from taskyard.connector.forges.gitlab import GitLab
from taskyard.connector.forges.interface import Server
from taskyard.connector.forges.problems import Unreachable
from taskyard.v1.forge_pb2 import Forge

# Gives the value of the secret that a record names.
Secrets = Callable[[str], str]

TYPES: dict[str, Callable[[Forge, httpx.Client, Secrets], Server]] = {
    "gitea": Gitea,
    "github": GitHub,
    "gitlab": GitLab,
}


def server_for(forge: Forge, http: httpx.Client, secrets: Secrets) -> Server:
    """The way to the forge that a record describes. This makes no request."""
    if forge.type not in TYPES:
        raise Unreachable(
            f"This connector knows no forge of the type {forge.type}.",
            f"Set `type` to one of {', '.join(TYPES)}, or upgrade the connector.",
        )
    return TYPES[forge.type](forge, http, secrets)
