"""Opening gRPC channels: addresses, TLS and keepalive pings.

The servers' options are here too, because both sides must agree on how often a client may ping.
"""

import ipaddress
import traceback
from dataclasses import dataclass
from pathlib import Path

import grpc

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument

DEFAULT_GRPC_PORT = 7600
DEFAULT_HTTP_PORT = 7680

Options = list[tuple[str, int | str]]


def _keepalive(every_ms: int, timeout_ms: int) -> Options:
    return [
        ("grpc.keepalive_time_ms", every_ms),
        ("grpc.keepalive_timeout_ms", timeout_ms),
        ("grpc.http2.ping_timeout_ms", timeout_ms),
    ]


# A laptop may be far away, on a network that stalls for seconds.
_PATIENT = _keepalive(20_000, 10_000)
# Between services, others' calls hang until a silent peer is given up. gRPC answers pings on threads of its
# own, so a busy peer is not taken for a silent one. Despite its name, the last option limits one dial.
_IMPATIENT: Options = [*_keepalive(2_000, 5_000), ("grpc.min_reconnect_backoff_ms", 3_000)]

_BOTH_SIDES: Options = [
    ("grpc.max_receive_message_length", limits.WIRE_BYTES),
    ("grpc.enable_channelz", 0),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    # A fixed window bounds what a fast uploader can pile up in a slower reader's memory.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2 * limits.MIB),
]
SERVER_OPTIONS: Options = [
    *_BOTH_SIDES,
    *_PATIENT,
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),  # A client that pings more often is dropped.
    ("grpc.so_reuseport", 0),  # Otherwise two servers could share a port, and neither would be told.
    # After a restart a whole fleet dials at once, and by default gRPC turns away all but the first 1,000.
    ("grpc.server.max_pending_requests", 20_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
]
_CLIENT_OPTIONS: Options = [
    *_BOTH_SIDES,
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
    ("grpc.use_local_subchannel_pool", 1),
]


def split_address(address: str) -> tuple[str, int]:
    """The host and the port of `HOST:PORT`."""
    host, _, port = address.strip().rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InvalidArgument(f"{address!r} is not an address; write it as HOST:PORT.")
    return host, int(port)


def is_loopback(host: str) -> bool:
    """Whether `host` is `localhost` or a loopback address. No name is looked up."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_pem(path: Path | None) -> bytes | None:
    """The content of a key's or a certificate's file, or None if no file is named."""
    try:
        return path.read_bytes() if path else None
    except OSError as error:
        raise InvalidArgument(f"Cannot read {path}: {error.strerror}.") from error


def release_calls(error: BaseException | None) -> None:
    """Let go of the calls that this error's tracebacks refer to, so that their closed channel stops dialling.

    gRPC keeps a channel connected while any of its calls exists. The frames of a traceback are often in a
    cycle, which would keep the call until Python next collects garbage.
    """
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


@dataclass(frozen=True)
class Endpoint:
    """Where to dial, and how.

    `address` is HOST:PORT, or several IPv4 ones with commas between. Calls take turns among all
    that it resolves to. TLS is used unless the address is loopback or plain text is allowed, and
    always when `tls_ca` is given.
    """

    address: str
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_plaintext: bool = False

    @property
    def uses_tls(self) -> bool:
        """Whether connections to it are encrypted."""
        return not (self._is_local() or self.allow_plaintext) or bool(self.tls_ca)

    def channel(self) -> grpc.Channel:
        """Open a channel for blocking calls."""
        options = self._options(_PATIENT)
        if credentials := self._credentials():
            return grpc.secure_channel(self._target(), credentials, options)
        return grpc.insecure_channel(self._target(), options)

    def aio_channel(self, *, relaying: bool = False) -> "grpc.aio.Channel":
        """Open a channel for asyncio. One for `relaying` others' calls gives up on a silent peer sooner."""
        options = self._options(_IMPATIENT if relaying else _PATIENT)
        if credentials := self._credentials():
            return grpc.aio.secure_channel(self._target(), credentials, options)
        return grpc.aio.insecure_channel(self._target(), options)

    def _is_local(self) -> bool:
        hosts = [split_address(part)[0] for part in self.address.split(",")]  # This validates every part.
        return all(map(is_loopback, hosts))

    def _target(self) -> str:
        address = self.address.replace(" ", "")
        return f"ipv4:{address}" if "," in address else f"dns:///{address}"

    def _options(self, patience: Options) -> Options:
        return [*_CLIENT_OPTIONS, *patience, ("grpc.enable_http_proxy", int(not self._is_local()))]

    def _credentials(self) -> grpc.ChannelCredentials | None:
        if not self.uses_tls:
            return None
        return grpc.ssl_channel_credentials(
            read_pem(self.tls_ca), read_pem(self.tls_key), read_pem(self.tls_cert)
        )
