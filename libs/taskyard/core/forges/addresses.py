"""Where a repository is on its forge, and where a forge's events are kept."""

import re
from urllib.parse import urlsplit

from taskyard.v1.forge_pb2 import Forge

_PATH = re.compile(r"[\w.-]+(/[\w.-]+)+", re.ASCII)


def path_on_forge(forge_url: str, repository_url: str) -> str:
    """The repository's path, such as `team/shop`, from any kind of git URL. Empty if it has none."""
    if "://" in repository_url:
        parts = urlsplit(repository_url)
        path = parts.path if parts.hostname else ""
        if parts.scheme in ("http", "https"):  # Only these repeat the folder that a forge is served under.
            path = path.removeprefix(urlsplit(forge_url).path.rstrip("/") + "/")
    else:
        path = "" if repository_url.startswith("/") else repository_url.partition(":")[2]
    path = path.strip("/").removesuffix(".git")
    return path if _PATH.fullmatch(path) and not {".", ".."} & set(path.split("/")) else ""


def subscription_of(forge: Forge) -> str:
    """The name of the subscription whose lease says which connector serves the forge."""
    return f"forge-{forge.id}"
