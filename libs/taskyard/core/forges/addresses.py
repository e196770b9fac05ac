"""Where a repository is on its forge, and where a forge's events are kept."""

import re
from urllib.parse import urlsplit

from taskyard.v1.forge_pb2 import Forge

_API_VERSIONS = {"github": "v3", "gitlab": "v4"}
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


def api_root(forge: Forge) -> str:
    """Where a forge's API is. GitHub's own sites have a host for it, and all others have a folder."""
    host = (urlsplit(forge.url).hostname or "").removeprefix("www.")
    if forge.type == "github" and (host == "github.com" or host.endswith(".ghe.com")):
        return forge.api_url.rstrip("/") or f"https://api.{host}"
    return forge.api_url.rstrip("/") or f"{forge.url}/api/{_API_VERSIONS.get(forge.type, 'v1')}"


def subscription_of(forge: Forge) -> str:
    """The name of the subscription whose lease says which connector serves the forge."""
    return f"forge-{forge.id}"
