"""What the operator lets records use: which secrets they may name, and which addresses they may reach.

Records come from a workspace's admins, who need not be the people who run this process.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import httpx

from taskyard.connector.settings import ConnectorSettings
from taskyard.core import connector_secrets
from taskyard.core.errors import FailedPrecondition
from taskyard.core.hosts import Host

TIMEOUT_SECONDS = 20


class Outside:
    """The way to secrets and to other servers. Its files are read at each use, so edits need no restart."""

    def __init__(self, settings: ConnectorSettings) -> None:
        self._settings = settings

    def secret(self, name: str) -> str:
        """The value of the secret that a record names: from its file, or else from its variable."""
        connector_secrets.check_name("secret", name)
        file = self._settings.connector_dir / "secrets" / name
        if value := _read(file).strip():
            return value
        # This comes first, so that the answer does not reveal which other variables are set.
        if not connector_secrets.is_meant_for_connector(name, self._settings.connector_secret):
            raise FailedPrecondition(
                f"The connector may not read the variable {name}; start it with "
                f"TASKYARD_CONNECTOR_SECRET={name}, or put the value in the file {file}.",
                "SECRET_NOT_ALLOWED",
            )
        if value := os.environ.get(name, "").strip():
            return value
        raise FailedPrecondition(
            f"The connector has no secret {name}; start it with that variable, or put the value in the "
            f"file {file}.",
            "SECRET_MISSING",
        )

    def http(self, *, configured: Iterable[str] = (), **options: Any) -> httpx.Client:
        """An HTTP client that refuses each request, also after a redirect, to a host that is not allowed.

        `configured` adds the hosts of URLs that the operator gave, as in a secret. Never pass a record's.
        """
        own = [_host_of(httpx.URL(url)) for url in configured]

        def check(request: httpx.Request) -> None:
            self._check(_host_of(request.url), own)

        defaults: dict[str, Any] = {"timeout": TIMEOUT_SECONDS, "headers": {"user-agent": "Taskyard"}}
        client = httpx.Client(**defaults | options)
        client.event_hooks["request"].insert(0, check)
        return client

    def _check(self, target: Host, own: list[Host]) -> None:
        file = self._settings.connector_dir / "hosts"
        listed = [word for line in _read(file).splitlines() for word in line.partition("#")[0].split()]
        try:
            allowed = own + [Host.parse(host) for host in (*self._settings.connector_host, *listed)]
        except ValueError as error:
            raise FailedPrecondition(f"{file}: {error}.", "HOST_NOT_ALLOWED") from error
        if not any(entry.allows(target) for entry in allowed):
            entry = target.as_entry()
            raise FailedPrecondition(
                f"The connector may not call {entry}; start it with TASKYARD_CONNECTOR_HOST={entry}, or add "
                f"that host to the file {file}.",
                "HOST_NOT_ALLOWED",
            )


def _host_of(url: httpx.URL) -> Host:
    return Host(url.raw_host.decode().removesuffix("."), url.port or (443 if url.scheme == "https" else 80))


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise FailedPrecondition(f"The connector cannot read {file}: {cause}.") from None
