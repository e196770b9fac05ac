"""The hosts that a sandbox may reach: how they are written, and which connections each one allows."""

import ipaddress
import re
from dataclasses import dataclass

from taskyard.core.text import headline

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

WEB_PORTS = (80, 443)
_LOWEST_FREE_PORT = 1024  # only root can listen on a lower one, and nothing in a sandbox is root
_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?"
# The last label starts with a letter, since resolvers read `127.1` and `0x7f000001` as addresses.
_NAME = re.compile(rf"(?:\*\.)?(?:{_LABEL}\.)*(?=[a-z]){_LABEL}")
_TRANSLATED = ipaddress.IPv6Network("64:ff9b::/96")


@dataclass(frozen=True)
class Host:
    """A name, `*.` and a name, or an address. Without a port, it stands for the ports of HTTP and HTTPS."""

    name: str
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> "Host":
        """Read `example.com`, `*.example.com`, `10.0.0.5:8080` or `[::1]:8080`, or raise ValueError."""
        if parts := _HOST_AND_PORT.fullmatch(text.strip().lower()):
            name, port = (parts["bracketed"] or parts["plain"]).removesuffix("."), int(parts["port"] or 0)
            address = _address(name)
            is_name = parts["plain"] and len(name) <= 253 and _NAME.fullmatch(name)
            if (address or is_name) and (not parts["port"] or 0 < port <= 65535):
                return cls(str(address or name), port)
        raise ValueError(
            f"{headline(text, 80)!r} is not a host; write it like example.com, *.example.com or "
            "10.0.0.5:8080, with no scheme or path"
        )

    @classmethod
    def parse_allowed(cls, text: str) -> "Host":
        """Read an entry of an allow-list, in which a loopback host needs a port."""
        host = cls.parse(text)
        if host.is_loopback and host.port < _LOWEST_FREE_PORT:
            raise ValueError(
                f"{str(host)!r} is the runtime's own machine; name one port of {_LOWEST_FREE_PORT} or more, "
                "like localhost:8080"
            )
        return host

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def address(self) -> Address | None:
        """The address, if the host is written as one."""
        return _address(self.name)

    @property
    def is_loopback(self) -> bool:
        """Whether it is written as `localhost` or as a loopback address."""
        return self.name == "localhost" or bool(self.address and self.address.is_loopback)

    @property
    def is_private(self) -> bool:
        """Whether it is written as `localhost`, or as an address that is not on the internet."""
        address = self.address
        if isinstance(address, ipaddress.IPv6Address):  # these forms lead to the IPv4 address in them
            translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _TRANSLATED else None
            address = address.ipv4_mapped or address.sixtofour or translated or address
        return self.is_loopback or bool(address and (address.is_multicast or not address.is_global))

    def allows(self, target: "Host") -> bool:
        """Whether this entry of an allow-list covers a connection to `target`, which has a port."""
        if target.port not in ((self.port,) if self.port else WEB_PORTS):
            return False
        if self.name.startswith("*."):
            return target.name.endswith(self.name[1:])
        return target.name == self.name

    def as_entry(self) -> "Host":
        """The shortest entry of an allow-list that covers this connection."""
        return Host(self.name) if self.port in WEB_PORTS else self


def _address(text: str) -> Address | None:
    try:
        return None if "%" in text else ipaddress.ip_address(text)
    except ValueError:
        return None
