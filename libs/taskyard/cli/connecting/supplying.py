"""Leaving secrets and allowed hosts where the connector of this machine's `taskyard up` reads them."""

import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from taskyard.cli.invocation import client
from taskyard.core.connector_secrets import check_name
from taskyard.core.forges.addresses import api_root
from taskyard.rpc.home import Profile, connector_home
from taskyard.v1.forge_pb2 import Forge


def is_connector_here() -> bool:
    """Whether this command talks to the servers that `up` runs from this home."""
    profile = Profile.load().matching(client().connection.endpoint.address)
    return bool(profile.service_token)


def hosts_of(forge: Forge) -> list[str]:
    """The hosts that the connector must be allowed to call for a forge."""
    return list(
        dict.fromkeys(urlsplit(url).netloc.lower() for url in (forge.url.strip(), api_root(forge).strip()))
    )


def allow_hosts(forge: Forge) -> None:
    """Under `up`, allow the hosts of a forge. Only admins can set those."""
    if not is_connector_here():
        return
    file = _folder() / "hosts"
    text = _read(file)
    listed = {word for line in text.splitlines() for word in line.partition("#")[0].split()}
    if new := [host for host in hosts_of(forge) if host not in listed]:
        _replace(file, "".join(f"{line}\n" for line in (*text.splitlines(), *new)))


def read_secret(name: str) -> str:
    """The value that was saved for the connector under this name; empty if there is none."""
    return _read(_secret_file(name)).strip()


def save_secret(name: str, value: str) -> Path:
    """Save a secret in a file that only this user can read, and return that file."""
    _replace(file := _secret_file(name), f"{value}\n")
    return file


def _secret_file(name: str) -> Path:
    check_name("secret", name)
    (folder := _folder() / "secrets").mkdir(mode=0o700, exist_ok=True)
    return folder / name


def _folder() -> Path:
    connector_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    return connector_home()


def _read(file: Path) -> str:
    with suppress(FileNotFoundError):
        return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _replace(file: Path, text: str) -> None:
    """A running connector reads the file at each use, so it must never see half of it."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(file)
