"""The records that `taskyard connect` writes. What they say already is kept."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from taskyard.cli.invocation import client
from taskyard.client import paged
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.core.forges.addresses import path_on_forge
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.repository_pb2 import ListRepositoriesRequest, Repository

_USUAL_LABEL = "agent"


def forge_at(site: str, api_url: str, known: Sequence[Forge]) -> Forge:
    """The registered forge at this address, or else a new one that is named after its host."""
    for forge in known:
        if forge.url.lower() == site.lower():
            # Somebody else may have edited the record, and this user's token would go to that host.
            if not api_url and urlsplit(forge.api_url or site).hostname != urlsplit(site).hostname:
                raise FailedPrecondition(
                    f"The forge {forge.name} has its API on another host; "
                    f"if you trust that with your token, give --api-url {forge.api_url}."
                )
            forge.api_url = api_url or forge.api_url
            return forge
    name = re.sub("[^a-z0-9]+", "-", urlsplit(site).netloc.lower().removesuffix(".com")).strip("-")[:63]
    if any(forge.name.lower() == name for forge in known):
        raise FailedPrecondition(
            f"The forge {name} is at another address; register {site} with `taskyard forge create` first."
        )
    return Forge(name=name, url=site, api_url=api_url)


def choose_sign_in(forge: Forge, app_id: str, has_token: bool) -> None:
    """Have the forge use an app or a token. If neither was given, it keeps the way that it has."""
    prefix = f"FORGE_{forge.name.upper().replace('-', '_')}"
    if app_id:
        if forge.type != "github":
            raise InvalidArgument(f"--app-id: only GitHub has apps, and {forge.url} is {forge.type}.")
        forge.app_id, forge.token_secret = app_id, ""
        forge.app_key_secret = forge.app_key_secret or f"{prefix}_APP_KEY"
    elif has_token or not forge.app_id:
        forge.app_id = forge.app_key_secret = ""
        forge.token_secret = forge.token_secret or f"{prefix}_TOKEN"


def repository_at(url: str, forge: Forge, name: str) -> Repository:
    """The registered repository at this place on the forge, or else a new one, tied to the forge."""
    path = path_on_forge(forge.url, url)
    request = ListRepositoriesRequest(page_size=1000)
    known: list[Repository] = list(paged(client().repositories.ListRepositories, request))
    for repository in known:
        is_there = repository.forge == forge.name and path_on_forge(forge.url, repository.url) == path
        if is_there or repository.url == url:
            break
    else:
        repository = Repository(name=name or path.rpartition("/")[2], url=url)
        if any(other.name.lower() == repository.name.lower() for other in known):
            raise FailedPrecondition(
                f"The repository {repository.name} is at another address; give this one another --name."
            )
    if not repository.forge:
        repository.pull_request = True
    repository.forge = forge.name
    return repository


def choose_intake(repository: Repository, label: str, agent: str, workflow: str) -> None:
    """Say who takes labelled tickets: whoever is named, else as before, else the workspace's only agent."""
    intake = repository.intake
    if not (agent or workflow or repository.HasField("intake")):
        agents = client().agents.ListAgents(ListAgentsRequest(page_size=2)).agents
        if len(agents) != 1:
            if label:
                raise InvalidArgument("--label: also say who does the work, with --agent or --workflow.")
            return
        agent = agents[0].name
    if label or not repository.HasField("intake"):
        intake.label = label or _USUAL_LABEL
    if agent or workflow:
        intake.agent, intake.workflow = agent, workflow
