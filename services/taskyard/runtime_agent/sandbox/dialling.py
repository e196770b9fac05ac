"""Connections that the runtime opens for a sandbox, and the allow-list that decides on them."""

import asyncio
import base64
import socket
import urllib.request
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from taskyard.core.hosts import Host
from taskyard.runtime_agent.sandbox.heads import read_head

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CONNECT_SECONDS = 15


class Refused(Exception):
    """A connection is not allowed, or not trusted. It holds the sentence for the task's log."""


class AllowList:
    """A host must be on the list. If its name leads to a private address, so must that address."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self._hosts = hosts

    async def connect(self, target: Host) -> Streams:
        """Connect to a host, or raise Refused or OSError."""
        if not self._has(target):
            raise Refused(f"The sandbox refused {target}; allow it with --allow-host {target.as_entry()}.")
        proxy = _outer_proxy(target)
        try:
            addresses = await _resolve(target)
        except socket.gaierror:
            if not proxy:
                raise
            return await _through(proxy, target)  # behind a proxy, often only the proxy knows public names
        allowed = [each for each in addresses if not each.is_private or self._has(each) or target.is_loopback]
        if not allowed:
            raise Refused(
                f"The sandbox refused {target}, which is the private address {addresses[0].name}; "
                f"allow it with --allow-host {addresses[0].as_entry()}."
            )
        # The addresses that were checked are dialled, since a second look-up could give others.
        return await (_through(proxy, target) if proxy else _first_that_answers(allowed))

    def _has(self, target: Host) -> bool:
        return any(host.allows(target) for host in self._hosts)


async def connect(target: Host) -> Streams:
    """Connect to a host that the runtime's owner chose, wherever it is."""
    proxy = _outer_proxy(target)
    return await (_through(proxy, target) if proxy else _first_that_answers([target]))


async def _resolve(target: Host) -> list[Host]:
    found = await asyncio.get_running_loop().getaddrinfo(target.name, target.port, type=socket.SOCK_STREAM)
    return [Host(str(entry[4][0]).partition("%")[0], target.port) for entry in found]


async def _first_that_answers(hosts: Sequence[Host]) -> Streams:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await asyncio.open_connection(hosts[0].name, hosts[0].port)
    except OSError:
        if len(hosts) == 1:
            raise
        return await _first_that_answers(hosts[1:])


def _outer_proxy(target: Host) -> str:
    """The URL of the proxy through which the runtime's own variables send this connection, if any."""
    proxies = urllib.request.getproxies_environment()
    proxy = proxies.get("http" if target.port == 80 else "https") or proxies.get("all", "")
    return "" if not proxy or target.is_loopback or urllib.request.proxy_bypass(str(target)) else proxy


async def _through(proxy: str, target: Host) -> Streams:
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if url.scheme != "http":
        raise OSError(f"the runtime's own proxy must be an http:// one, not {url.scheme}://")
    request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        request += f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}\r\n"
    reader, writer = await _first_that_answers([Host(url.hostname or "", url.port or 80)])
    try:
        writer.write(f"{request}\r\n".encode())
        status = await _status_from(reader)
        if status.split()[1:2] != ["200"]:
            raise OSError(f"the runtime's own proxy answered {status}")
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def _status_from(reader: asyncio.StreamReader) -> str:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            status, *_ = await read_head(reader)
    except (EOFError, ValueError) as error:
        raise OSError("the runtime's own proxy gave no answer in HTTP") from error
    return status.decode(errors="replace")
