"""`taskyard login`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from taskyard.cli import views
from taskyard.cli.invocation import Command, common, read_text, retry_seconds
from taskyard.client import Client
from taskyard.core.errors import InvalidArgument
from taskyard.rpc.channels import DEFAULT_GRPC_PORT
from taskyard.rpc.home import Profile
from taskyard.v1.token_pb2 import TOKEN_KIND_RUNTIME, GetCallerRequest

_FILE = click.Path(exists=True, dir_okay=False)


def _ask_for_token(saved: str) -> str:
    if given := os.environ.get("TASKYARD_TOKEN"):
        return given
    if not sys.stdin.isatty():
        return read_text("-").strip() or saved
    question = "Token (Enter keeps the saved one)" if saved else "Token"
    return str(click.prompt(question, saved or None, hide_input=True, show_default=False, err=True))


def _absolute(file: Path | None) -> str:
    return str(file.absolute()) if file else ""


@click.command(cls=Command)
@click.argument("address")
@click.option(
    "--token", type=read_text, metavar="TOKEN", help="By default TASKYARD_TOKEN, or else it is asked for."
)
@click.option("--tls-ca", type=_FILE, help="The CA that signed the server's certificate.")
@click.option("--tls-cert", type=_FILE, help="Your certificate, if the server wants one.")
@click.option("--tls-key", type=_FILE, help="Its key.")
@click.option("--allow-plaintext", is_flag=True, help="Send the token without TLS, even beyond loopback.")
def login(address: str, token: str | None, **security: Any) -> None:
    """Check an address and a token, and save them for other commands."""
    address = address if ":" in address else f"{address}:{DEFAULT_GRPC_PORT}"
    saved = Profile.load().switched_to(address)
    if not (token := (token or _ask_for_token(saved.token)).strip()):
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
