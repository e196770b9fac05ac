"""The records of forges, and the settings of a repository that need one."""

import re
from datetime import timedelta
from urllib.parse import urlsplit

from taskyard.core import connector_secrets, names
from taskyard.core.errors import InvalidArgument
from taskyard.core.forges.addresses import path_on_forge
from taskyard.core.text import headline
from taskyard.task_store.access.tables import FORGES, REPOSITORIES
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.repository_pb2 import MergeMethod, Repository

# The store only catches a misspelling. What these words mean is the connector's business.
_TYPES = ("github", "gitlab", "gitea")
_POLL_INTERVALS = (timedelta(milliseconds=100), timedelta(hours=1))


def _web_address(field: str, typed: str) -> str:
    url = typed.strip().rstrip("/")
    if not re.fullmatch(r"(?i)https?://[\w.:\[\]-]{1,300}(/[\w.~/-]{0,300})?", url, re.ASCII):
        raise InvalidArgument(f"{field}: write it like https://git.example.com, without a password.")
    try:
        urlsplit(url).port  # noqa: B018 (Reading the port checks it.)
    except ValueError:
        raise InvalidArgument(f"{field}: its host or port is malformed.") from None
    return url


def _prepare(tx: Tx, forge: Forge) -> None:
    forge.type = forge.type.strip().lower().replace("forgejo", "gitea")
    if forge.type not in _TYPES:
        raise InvalidArgument(f"type: choose one of {', '.join(_TYPES)}.")
    forge.url = _web_address("url", forge.url)
    forge.api_url = forge.api_url and _web_address("api_url", forge.api_url)
    if bool(forge.token_secret) == bool(forge.app_id or forge.app_key_secret):
        raise InvalidArgument("Give either `token_secret`, or `app_id` with `app_key_secret`.")
    if forge.token_secret:
        connector_secrets.check_name("token_secret", forge.token_secret)
    elif not re.fullmatch(r"[\w.-]{1,100}", forge.app_id, re.ASCII):
        raise InvalidArgument("app_id: give the ID that the forge shows for the app.")
    else:
        connector_secrets.check_name("app_key_secret", forge.app_key_secret)
    forge.mention = forge.mention.strip().removeprefix("@")
    if not re.fullmatch(r"[\w.-]{0,100}", forge.mention, re.ASCII):
        raise InvalidArgument(f"mention: {headline(forge.mention)!r} is not an account's name.")
    shortest, longest = _POLL_INTERVALS
    if forge.HasField("poll_interval") and not shortest <= forge.poll_interval.ToTimedelta() <= longest:
        raise InvalidArgument("poll_interval: it must be from 100ms to 1h.")


CATALOG = Catalog(
    FORGES,
    ("type", "url", "token_secret", "app_id", "app_key_secret", "api_url", "mention", "poll_interval"),
    _prepare,
)


def repositories_of(tx: Tx, forge: Forge) -> list[Repository]:
    """The repositories that name this forge."""
    everything = tx[REPOSITORIES].by("name", limit=None, workspace_id=forge.workspace_id)
    return [repository for repository in everything if repository.forge == forge.name]


def check_settings(tx: Tx, repository: Repository) -> None:
    """Check and tidy a repository's `forge`, `intake` and `merge`."""
    intake = repository.intake
    if not intake.ByteSize():
        repository.ClearField("intake")
    if repository.merge not in MergeMethod.values():
        raise InvalidArgument("merge: choose merge, squash or rebase.")
    if not repository.forge:
        if repository.merge or repository.HasField("intake"):
            raise InvalidArgument("forge: `intake` and `merge` need one; `taskyard connect` sets it up.")
        return
    forge = CATALOG.find(tx, repository.workspace_id, repository.forge)
    repository.forge = forge.name
    if not (path := path_on_forge(forge.url, repository.url)):
        raise InvalidArgument(f"url: with a forge, write it like {forge.url}/team/shop.git.")
    for other in repositories_of(tx, forge):
        if other.id != repository.id and path_on_forge(forge.url, other.url).lower() == path.lower():
            raise InvalidArgument(f"url: the repository {other.name} is {path} on {forge.name} already.")
    if repository.merge and not repository.pull_request:
        raise InvalidArgument("merge: it merges pull requests, so it needs `pull_request`.")
    if repository.HasField("intake"):
        if bool(intake.agent) == bool(intake.workflow):
            raise InvalidArgument("intake: name either an `agent` or a `workflow`.")
        if not names.is_name(intake.agent or intake.workflow):
            raise InvalidArgument(f"intake: that is no agent's or workflow's name; {names.RULE}.")
        intake.label = intake.label.strip()
        if len(intake.label) > 100 or "," in intake.label or not intake.label.isprintable():
            raise InvalidArgument("intake: a label has up to 100 characters, and no comma.")
