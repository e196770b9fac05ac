"""`taskyard login`."""

import hashlib
import io
import os
import secrets
import socket
import stat
import sys
import time
import webbrowser
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import Command, common, read_text, retry_seconds
from taskyard.client import Client
from taskyard.core.errors import DeadlineExceeded, InvalidArgument, Unauthenticated
from taskyard.rpc.channels import DEFAULT_GRPC_PORT, DEFAULT_HTTP_PORT, is_loopback, split_address
from taskyard.rpc.home import Profile
from taskyard.v1.session_pb2 import GetConsoleRequest
from taskyard.v1.token_pb2 import TOKEN_KIND_RUNTIME, GetCallerRequest

_FILE = click.Path(exists=True, dir_okay=False)
_APPROVAL_SECONDS = 600
_POLL_SECONDS = 1


def console_address(dialled: Client) -> str:
    """Where the console is: as its operator says, else as saved, else at the server's usual HTTP port."""
    endpoint, saved = dialled.connection.endpoint, Profile.load()
    if known := dialled.sessions.GetConsole(GetConsoleRequest()).url:
        return known
    if saved.server == endpoint.address and saved.console:
        return saved.console
    host = split_address(endpoint.address.split(",")[0])[0]
    is_plain = endpoint.allow_plaintext or (is_loopback(host) and not endpoint.tls_ca)
    return f"{'http' if is_plain else 'https'}://{host}:{DEFAULT_HTTP_PORT}"


def _given_token(typed: str | None) -> str | None:
    """The token from the option, the environment or a pipe; None if there is none of these."""
    if typed == "-" and sys.stdin.isatty():
        return str(click.prompt("Token", hide_input=True, err=True))
    if given := typed or os.environ.get("TASKYARD_TOKEN"):
        return read_text(given)
    return read_text("-") if _is_piped() else None


def _is_piped() -> bool:
    """Whether standard input may hold a token. A terminal and /dev/null are both character devices."""
    try:
        return not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    except io.UnsupportedOperation:  # A program that calls the command in its own process has replaced it.
        return True


def _works(address: str, token: str, security: dict[str, Any]) -> bool:
    with Client(address, token, retry_for=retry_seconds(), **security) as dialled:
        try:
            dialled.tokens.GetCaller(GetCallerRequest())
        except Unauthenticated:
            return False
    return True


def _token_from_browser(address: str, security: dict[str, Any]) -> str:
    """Make up a secret, and wait until someone who is signed in has approved its hash in the console."""
    secret = f"ty_login_{secrets.token_hex(20)}"
    secret_hash = hashlib.sha256(secret.encode()).hexdigest()
    with Client(address, secret, retry_for=retry_seconds(), **security) as dialled:
        query = urlencode({"key": secret_hash, "machine": socket.gethostname()})
        url = f"{console_address(dialled)}/login/terminal?{query}"
    terminal.remark(f"Open this page, and approve it if it shows the code {secret_hash[:6].upper()}:")
    terminal.say(url, stderr=True)
    # Without a display, `webbrowser` would start a text browser in this terminal.
    has_display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if sys.stdin.isatty() and has_display and url.startswith(("http://", "https://")):
        webbrowser.open(url)
    deadline = time.monotonic() + _APPROVAL_SECONDS
    while not _works(address, secret, security):
        if time.monotonic() > deadline:
            raise DeadlineExceeded("Nobody approved the login in 10 minutes; run the command again.")
        time.sleep(_POLL_SECONDS)
    return secret


def _find_token(address: str, typed: str | None, saved: str, browser: bool, security: dict[str, Any]) -> str:
    if not browser and (given := _given_token(typed)) is not None:
        return given.strip() or saved
    if not browser and saved and _works(address, saved, security):
        return saved
    return _token_from_browser(address, security)


def _absolute(file: Path | None) -> str:
    return str(file.absolute()) if file else ""


@click.command(cls=Command)
@click.argument("address")
@click.option(
    "--token", metavar="TOKEN", help="Use this token and no browser; - reads it. Or TASKYARD_TOKEN."
)
@click.option("--browser", is_flag=True, help="Sign in through the browser, even if a saved token works.")
@click.option("--tls-ca", type=_FILE, help="The CA that signed the server's certificate.")
@click.option("--tls-cert", type=_FILE, help="Your certificate, if the server wants one.")
@click.option("--tls-key", type=_FILE, help="Its key.")
@click.option("--allow-plaintext", is_flag=True, help="Send the token without TLS, even beyond loopback.")
def login(address: str, token: str | None, browser: bool, **security: Any) -> None:
    """Sign in, through the browser or with a token, and save that for other commands."""
    address = address if ":" in address else f"{address}:{DEFAULT_GRPC_PORT}"
    saved = Profile.load().switched_to(address)
    if not (token := _find_token(address, token, saved.token, browser, security)):
        raise InvalidArgument("The token is empty; get one from `taskyard token create --kind member`.")
    workspace = common("workspace") or (saved.workspace if token == saved.token else None)
    with Client(address, token, workspace=workspace, retry_for=retry_seconds(), **security) as dialled:
        caller = dialled.tokens.GetCaller(GetCallerRequest())
    endpoint = dialled.connection.endpoint
    profile = replace(
        saved,
        tls_ca=_absolute(endpoint.tls_ca),
        tls_cert=_absolute(endpoint.tls_cert),
        tls_key=_absolute(endpoint.tls_key),
        allow_plaintext=endpoint.allow_plaintext,
    )
    if caller.kind == TOKEN_KIND_RUNTIME:
        profile.runtime_token = token
    else:
        if token != profile.token:
            # Without a service token, `up` knows that this token is not one that it made.
            profile.service_token = ""
        profile.token, profile.workspace = token, dialled.connection.workspace
    profile.save()
    kind = views.cell(caller, "kind")
    views.report(
        caller,
        f"Signed in to {address} as ",
        (caller.name, "bold"),
        f" ({kind}), in workspace {caller.workspace}.",
    )
