"""Where the server is and who the caller is: from arguments, else the environment, else the profile."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from taskyard.rpc.channels import DEFAULT_GRPC_PORT, Endpoint
from taskyard.rpc.home import Profile

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Connection:
    """The server that a client calls, its token, and the workspace that it acts in."""

    endpoint: Endpoint
    token: str = field(repr=False)
    workspace: str


def _given(name: str, argument: PathLike | None) -> str:
    return os.fspath(argument or os.environ.get(f"TASKYARD_{name}", "")).strip()


def resolve(
    server: str | None = None,
    token: str | None = None,
    workspace: str | None = None,
    tls_ca: PathLike | None = None,
    tls_cert: PathLike | None = None,
    tls_key: PathLike | None = None,
    allow_plaintext: bool = False,
) -> Connection:
    """Take each value from its argument, else from its `TASKYARD_*` variable, else from the profile."""
    saved = Profile.load()
    server = _given("SERVER", server) or saved.server or f"127.0.0.1:{DEFAULT_GRPC_PORT}"
    saved = saved.switched_to(server)  # One server's token must never be sent to another.
    token = _given("TOKEN", token)
    files = (
        _given("TLS_CA", tls_ca) or saved.tls_ca,
        _given("TLS_CERT", tls_cert) or saved.tls_cert,
        _given("TLS_KEY", tls_key) or saved.tls_key,
    )
    ca, certificate, key = (Path(file) if file else None for file in files)
    allowed = _given("ALLOW_PLAINTEXT", None).lower() in ("1", "true", "yes", "on")
    return Connection(
        Endpoint(server, ca, certificate, key, allow_plaintext or allowed or saved.allow_plaintext),
        token or saved.token,
        _given("WORKSPACE", workspace) or ("" if token else saved.workspace),
    )
