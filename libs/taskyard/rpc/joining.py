"""The command with which an invited machine joins as a runtime."""

import re
import shlex

from taskyard.rpc.channels import Endpoint, is_loopback, read_pem, split_address


def is_only_for_this_machine(address: str) -> bool:
    """Whether a scheduler's address is on loopback, where no other machine can reach it."""
    return is_loopback(split_address(address.split(",")[0])[0])


def join_line(address: str, code: str, endpoint: Endpoint) -> str:
    """The command with which another machine joins the server that `endpoint` dials."""
    words = ["taskyard", "join", address, code]
    pem = (read_pem(endpoint.tls_ca) or b"").decode()
    for body in re.findall("-----BEGIN CERTIFICATE-----(.*?)-----END", pem, re.S):
        words += ["--ca", "".join(body.split())]
    if not (endpoint.uses_tls or is_only_for_this_machine(address)):
        words.append("--allow-plaintext")
    return shlex.join(words)
