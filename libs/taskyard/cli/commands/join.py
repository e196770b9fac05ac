"""`taskyard join`, which makes this machine a runtime."""

import base64
import hashlib
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click

from taskyard.cli import terminal, user_service
from taskyard.cli.invocation import retry_seconds
from taskyard.cli.serve import command_line
from taskyard.client import Client
from taskyard.core.errors import FailedPrecondition, InvalidArgument, Unauthenticated, Unavailable
from taskyard.core.remedies import Remedy
from taskyard.rpc.channels import Endpoint
from taskyard.rpc.home import Profile, home
from taskyard.v1.runtime_pb2 import JoinRuntimeRequest

_START = Remedy.START_RUNTIME.command()
# These would make the runtime dial another server than the one that it has just joined.
_REPLACED = ("TASKYARD_SERVER", "TASKYARD_TOKEN", "TASKYARD_TLS_CA")


def _save_authorities(encoded: tuple[str, ...]) -> Path | None:
    if not encoded:
        return None
    try:
        pem = "".join(ssl.DER_cert_to_PEM_cert(base64.b64decode(each, validate=True)) for each in encoded)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ValueError, ssl.SSLError) as error:
        raise InvalidArgument("--ca is no certificate; the line was cut, so copy it again whole.") from error
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = home() / f"ca-{hashlib.sha256(pem.encode()).hexdigest()[:12]}.crt"
    path.write_text(pem)
    return path


def _runtime_id(options: tuple[str, ...], environment: dict[str, str]) -> str:
    """Ask the runtime for its ID, which also checks its options before the invitation is used up."""
    command = command_line("runtime-agent", *options, "--print-id")
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise FailedPrecondition(done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


def _redeem(endpoint: Endpoint, request: JoinRuntimeRequest, has_joined: bool) -> str:
    address, plain = endpoint.address, endpoint.allow_plaintext
    try:
        # The code stands in for a token here only so that no saved token is sent.
        with Client(
            address, request.code, tls_ca=endpoint.tls_ca, allow_plaintext=plain, retry_for=retry_seconds()
        ) as client:
            return client.runtimes.JoinRuntime(request).token.secret
    except Unauthenticated as error:
        if has_joined:
            hint = f"If this machine is the one that joined, start it with `{_START}`."
            raise Unauthenticated(f"{error.message} {hint}", error.reason) from error
        raise
    except Unavailable as error:
        if re.search("CERTIFICATE_VERIFY_FAILED|certificate verif", error.message, re.I):
            raise FailedPrecondition(
                f"The server at {address} does not have the certificate authority that this line names, so "
                f"nothing was sent to it; check the address, and ask for a new line."
            ) from error
        raise


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("address")
@click.argument("code")
@click.argument("options", metavar="[RUNTIME_OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--ca", multiple=True, metavar="BASE64", help="The one authority to trust for this server.")
@click.option("--allow-plaintext", is_flag=True, help="Join without TLS, even beyond loopback.")
@click.option("--service", is_flag=True, help="Install it as a systemd user unit or a launchd agent.")
def join(
    address: str,
    code: str,
    options: tuple[str, ...],
    ca: tuple[str, ...],
    allow_plaintext: bool,
    service: bool,
) -> None:
    """Make this machine a runtime, with the line from `taskyard runtime invite`.

    RUNTIME_OPTIONS go to `taskyard serve runtime-agent`, as in --name laptop --slots 4.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REPLACED}
    argv = command_line("runtime-agent", "--server", address, *options)
    kept = {"PATH": os.environ.get("PATH", os.defpath)} | {
        name: value for name, value in environment.items() if name in ("TASKYARD_HOME", "TASKYARD_DATA_DIR")
    }
    installed = user_service.for_this_system(argv, kept, home() / "runtime.log") if service else None
    if installed:
        installed.check()

    endpoint = Endpoint(address, _save_authorities(ca), allow_plaintext=allow_plaintext)
    request = JoinRuntimeRequest(
        code=code, runtime_id=_runtime_id(options, environment), name=socket.gethostname()
    )
    saved = Profile.load().switched_to(address)
    token = _redeem(endpoint, request, has_joined=bool(saved.runtime_token))
    replace(
        saved, runtime_token=token, tls_ca=str(endpoint.tls_ca or ""), allow_plaintext=allow_plaintext
    ).save()

    if installed:
        installed.install()
        terminal.say(
            f"Joined {address}. The runtime now runs whenever you are logged in: see {installed.path}."
        )
        terminal.suggest("Stop it for good", installed.stop)
        return
    # Nothing remembers the options, and without them the runtime would return with other labels and limits.
    again = " ".join([_START, *map(shlex.quote, options)])
    terminal.remark(f"Joined {address}. Ctrl-C stops the runtime; `{again}` starts it again.")
    sys.stderr.flush()
    os.execve(argv[0], argv, environment)
