"""Where `taskyard up` listens: on loopback in plain text, or for other machines with TLS."""

import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from taskyard.core.errors import InvalidArgument
from taskyard.rpc.channels import split_address
from taskyard.rpc.home import home

if TYPE_CHECKING:
    from taskyard.cli.certificates import Certificates

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Listening:
    """The address that `up` binds, the names that it is reached by, and its certificates."""

    bound: str = LOOPBACK
    public: str = LOOPBACK  # What other machines dial.
    names: Sequence[str] = ()
    tls: "Certificates | None" = None

    def local(self, address: str) -> str:
        """How this machine dials a bound address."""
        is_any = ipaddress.ip_address(self.bound).is_unspecified
        return f"{LOOPBACK if is_any else self.bound}:{split_address(address)[1]}"

    def from_afar(self, address: str) -> str:
        """How another machine dials a bound address."""
        return f"{self.public}:{split_address(address)[1]}"

    def serving(self) -> dict[str, str]:
        """The settings of a service that callers reach."""
        return {"tls_cert": str(self.tls.certificate), "tls_key": str(self.tls.key)} if self.tls else {}


def listening(address: str, host_names: Sequence[str]) -> Listening:
    """Work out what `--listen` and `--host-name` mean. Beyond loopback, this makes the certificates."""
    try:
        bound = ipaddress.IPv4Address(address)
    except ValueError as error:
        raise InvalidArgument(
            f"--listen: {address!r} is no IPv4 address; write 0.0.0.0, and give the port with --port."
        ) from error
    if bound.is_loopback and not host_names:
        return Listening(address, address)
    from taskyard.cli import certificates  # It is slow to load, and seldom needed.

    own = certificates.own_addresses()
    if not (bound.is_unspecified or bound.is_loopback or address in own):
        raise InvalidArgument(
            f"--listen: this machine has no address {address}; it has {', '.join(own) or 'none'}."
        )
    names = [
        *host_names,
        *(own if bound.is_unspecified else [address]),
        socket.gethostname(),
        "localhost",
        LOOPBACK,
    ]
    return Listening(address, names[0], names, certificates.issue(home() / "tls", names))
