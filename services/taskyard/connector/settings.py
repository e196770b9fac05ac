"""The connector's settings."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from taskyard.client import Client
from taskyard.core.connector_secrets import USUAL_PATTERNS
from taskyard.core.hosts import Host
from taskyard.rpc.channels import DEFAULT_GRPC_PORT, DEFAULT_HTTP_PORT
from taskyard.rpc.home import connector_home
from taskyard.rpc.settings import Period, ServiceSettings, Several


class ConnectorSettings(ServiceSettings):
    """Sends notifications and talks to forges. It alone calls the outside world, and holds its secrets."""

    server: str = Field(
        default=f"127.0.0.1:{DEFAULT_GRPC_PORT}",
        description="The scheduler's HOST:PORT, or several with commas between.",
    )
    token: str = Field(default="", repr=False, description="An integration's token.")
    workspace: str = Field(
        default="", description="Serve only this workspace. Default: all that the token reaches."
    )
    console_url: str = Field(
        default=f"http://127.0.0.1:{DEFAULT_HTTP_PORT}",
        description="Where people reach the console. Links in messages begin with it.",
    )
    connector_secret: Several = Field(
        default_factory=list,
        description=f"A variable that records may name, beyond {', '.join(USUAL_PATTERNS)}. "
        "`*` stands for any text.",
    )
    connector_host: Several = Field(
        default_factory=list,
        description="A host that records may name, like git.example.com, *.example.com or 10.0.0.5:3000.",
    )
    connector_dir: Path = Field(
        default_factory=connector_home,
        description="A folder with more secrets, as `secrets/NAME`, and more hosts, in `hosts`. "
        "Default: `connector` in TASKYARD_HOME.",
    )
    connector_lease: Period = Field(
        default=timedelta(seconds=15),
        ge=timedelta(seconds=1),
        le=timedelta(hours=1),
        description="How soon another connector takes over from one that has died.",
    )
    merge_window: Period = Field(
        default=timedelta(minutes=1),
        description="A notifier sends people at most three messages in this time, and merges the rest.",
    )

    @field_validator("console_url")
    @classmethod
    def _is_web_address(cls, url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
            raise ValueError("write it like https://taskyard.example.com")
        return parts.geturl().rstrip("/")

    @field_validator("connector_host")
    @classmethod
    def _are_hosts(cls, hosts: list[str]) -> list[str]:
        return [str(Host.parse(host)) for host in hosts]

    def client(self, workspace: str = "") -> Client:
        """A new client of the public API, which acts in this workspace."""
        return Client(
            self.server,
            self.token,
            workspace=workspace or self.workspace,
            tls_ca=self.tls_ca,
            tls_cert=self.tls_cert,
            tls_key=self.tls_key,
            allow_plaintext=self.allow_plaintext,
        )
