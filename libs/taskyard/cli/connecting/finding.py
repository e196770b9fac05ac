"""Which forge a clone comes from, and which login this machine has for it."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from taskyard.cli.git import git, repository_root
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.v1.forge_pb2 import Forge

_PUBLIC = {"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea", "gitea.com": "gitea"}
# These hosts exist only to offer SSH on the port of HTTPS.
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_LOGINS = {
    "github": ("gh", "auth", "token", "--hostname"),
    "gitlab": ("glab", "config", "get", "token", "--host"),
}


def remote_url(remote: str) -> str:
    """The address of a remote of the clone around the current folder, without any password."""
    root = repository_root(Path())
    if not (url := git(root, "remote", "get-url", "--", remote).stdout.strip()):
        raise FailedPrecondition(f"{root} has no remote {remote}; name another with --remote.")
    return re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)


def site_of(url: str, known: Iterable[Forge]) -> str:
    """Where browsers most likely reach the forge of a git URL. A forge that is registered comes first."""
    try:
        parts = urlsplit(url if "://" in url else f"ssh://{url.partition(':')[0]}" if ":" in url else "")
    except ValueError:
        parts = urlsplit("")
    if not parts.hostname:
        raise InvalidArgument(f"The remote is {url}, which is on no forge; name another with --remote.")
    if parts.scheme in ("http", "https"):
        sites = [forge.url for forge in known if url.lower().startswith(f"{forge.url.lower()}/")]
        return max(sites, key=len, default=f"{parts.scheme}://{parts.netloc.lower()}")
    host = _SSH_HOSTS.get(parts.hostname, parts.hostname)
    return next((forge.url for forge in known if urlsplit(forge.url).hostname == host), f"https://{host}")


def type_of(site: str, http: httpx.Client) -> str:
    """Which kind of forge this is. A server of one's own is asked, without any token."""
    if public := _PUBLIC.get(urlsplit(site).hostname or ""):
        return public
    answer = http.get(f"{site}/api/v1/version")
    with suppress(ValueError, AttributeError):
        # A Gitea that shows strangers nothing says so in these words.
        if answer.json().get("version") or "signed in user" in answer.json().get("message", ""):
            return "gitea"
    if "x-github-enterprise-version" in http.get(f"{site}/api/v3/meta").headers:
        return "github"
    if "x-gitlab-meta" in http.get(f"{site}/api/v4/version").headers:
        return "gitlab"
    raise FailedPrecondition(
        f"Cannot tell which forge {site} is; give --type, and --url if that is not its address."
    )


def login_for(forge: Forge) -> tuple[str, str]:
    """The token that `gh` or `glab` has for the forge, and that program's name; or two empty strings."""
    if not (command := _LOGINS.get(forge.type)) or not shutil.which(command[0]):
        return "", ""
    with suppress(OSError, subprocess.SubprocessError):
        argv = [*command, urlsplit(forge.url).netloc]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
        if token := done.stdout.decode(errors="replace").strip():
            return token, command[0]
    return "", ""
