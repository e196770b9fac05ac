"""What answers on a sandbox's ports: the HTTP proxy, and the routes to its model's API and the scheduler.

Each function serves one connection. HTTP is read only as far as the end of a request's headers, and the rest
passes as bytes. Both sides are told to close after one request, so no second request goes unread.
"""

import asyncio
import functools
import os
import ssl
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from urllib.parse import SplitResult, urlsplit

import h11

from taskyard.core.hosts import Host
from taskyard.core.limits import KIB
from taskyard.rpc.channels import Endpoint, split_address
from taskyard.rpc.concurrency import background
from taskyard.runtime_agent.sandbox import dialling
from taskyard.runtime_agent.sandbox.dialling import Refused, Streams
from taskyard.runtime_agent.sandbox.heads import read_head

Connect = Callable[[Host], Awaitable[Streams]]

_REPLACED_HEADERS = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_KEY_HEADERS = (b"authorization", b"x-api-key", b"x-goog-api-key", b"api-key")
_HEAD_SECONDS = 60


async def serve_proxy(connect: Connect, client: Streams) -> None:
    """Open a tunnel for CONNECT, or pass on a plain request for an http:// URL."""
    with _answering_failures(client):
        request = await _read_request(client)
        if request.method == b"CONNECT":
            server = await connect(Host.parse(request.target.decode()))
            client[1].write(b"HTTP/1.1 200 Connected\r\n\r\n")
            return await _join(client, server)
        url = urlsplit(request.target.decode())
        if url.scheme != "http":
            raise ValueError("this is a proxy; ask it for an http:// URL, or to CONNECT")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return await _exchange(client, await connect(host_of(url)), request, url, path, {})


async def serve_api(connect: Connect, base: SplitResult, keys: Mapping[str, str], client: Streams) -> None:
    """Pass a request to the API at `base`, with the real key in place of each stand-in in `keys`."""
    with _answering_failures(client):
        request = await _read_request(client)
        if not request.target.startswith(b"/"):
            raise ValueError("ask for a path")
        server = await connect(host_of(base))
        with closing(server[1]):
            if base.scheme == "https":
                await server[1].start_tls(_public_tls(), server_hostname=base.hostname)
            await _exchange(client, server, request, base, request.target.decode(), keys)


async def serve_port(target: Host, client: Streams) -> None:
    """Join a port of the sandbox's loopback to the same port of the machine's."""
    await _join(client, await dialling.connect(target))


async def serve_scheduler(scheduler: Endpoint, client: Streams) -> None:
    """Join the client to the first scheduler that answers. TLS starts here, so the key stays outside."""
    for name, port in map(split_address, scheduler.address.split(",")):
        try:
            server = await dialling.connect(host := Host(name.strip("[]"), port))
            with closing(server[1]):
                if scheduler.uses_tls:
                    await server[1].start_tls(_scheduler_tls(scheduler), server_hostname=host.name)
                return await _join(client, server)
        except ssl.SSLCertVerificationError as error:  # The client would see only an outage, and wait.
            raise Refused(
                f"The sandbox cannot reach the scheduler at {host}: {error.verify_message}"
            ) from error
        except OSError:
            continue
    return None


def host_of(url: SplitResult) -> Host:
    """The host and port of an http:// or https:// URL. ValueError if it has none."""
    host = Host.parse(url.netloc.rpartition("@")[2])
    return Host(host.name, host.port or (443 if url.scheme == "https" else 80))


@contextmanager
def _answering_failures(client: Streams) -> Iterator[None]:
    """Tell the client why its request went nowhere. Refused is raised again, for the task's log."""
    try:
        yield
    except Refused as refusal:
        _answer(client, HTTPStatus.FORBIDDEN, str(refusal))
        raise
    except OSError as error:
        _answer(client, HTTPStatus.BAD_GATEWAY, f"The sandbox's proxy could not connect: {error!r}.")
    except ValueError as error:
        _answer(client, HTTPStatus.BAD_REQUEST, f"The sandbox's proxy cannot read this request: {error}.")


def _answer(client: Streams, status: HTTPStatus, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    client[1].write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)


async def _read_request(client: Streams) -> h11.Request:
    parser = h11.Connection(h11.SERVER)
    try:
        async with asyncio.timeout(_HEAD_SECONDS):
            parser.receive_data(_head(await read_head(client[0])))
        request = parser.next_event()
    except h11.RemoteProtocolError as error:
        raise ValueError("its headers are malformed") from error
    if not isinstance(request, h11.Request):
        raise ValueError("it is not HTTP")
    return request


async def _exchange(
    client: Streams,
    server: Streams,
    request: h11.Request,
    url: SplitResult,
    path: str,
    keys: Mapping[str, str],
) -> None:
    upgrades = any(name == b"upgrade" for name, _ in request.headers)
    lines = [
        b"%s %s HTTP/1.1" % (request.method, path.encode()),
        b"Host: " + url.netloc.rpartition("@")[2].encode(),
        b"Connection: " + (b"Upgrade, close" if upgrades else b"close"),
    ]
    for name, value in request.headers.raw_items():
        if name.lower() in _KEY_HEADERS:
            for stand_in, key in keys.items():
                value = value.replace(stand_in.encode(), key.encode())
        if name.lower() not in _REPLACED_HEADERS:
            lines.append(b"%s: %s" % (name, value))
    server[1].write(_head(lines))
    await _join(client, server, is_http=True)


def _head(lines: Iterable[bytes]) -> bytes:
    return b"\r\n".join([*lines, b"", b""])


async def _join(client: Streams, server: Streams, is_http: bool = False) -> None:
    """Pass bytes both ways until the server has said all."""
    with closing(server[1]), suppress(OSError):
        async with background(_send_request(client, server)):
            if not is_http or await _pass_head_on(client, server):
                await _copy(server[0], client[1])


async def _pass_head_on(client: Streams, server: Streams) -> bool:
    """Give the client the head of the server's answer, or else tell it that there is none."""
    try:
        status, *headers = await read_head(server[0])
    except (OSError, EOFError, ValueError):
        _answer(client, HTTPStatus.BAD_GATEWAY, "The sandbox's proxy got no answer in HTTP from the server.")
        return False
    if not status.partition(b" ")[2].startswith(b"1"):  # such as a switch to WebSocket
        headers = [line for line in headers if not line.lower().startswith(b"connection:")]
        headers.append(b"Connection: close")
    client[1].write(_head([status, *headers]))
    return True


async def _send_request(client: Streams, server: Streams) -> None:
    with suppress(OSError):  # a server may answer, and close, before it has read everything
        await _copy(client[0], server[1])
        if server[1].can_write_eof():
            server[1].write_eof()
            return
    server[1].close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(256 * KIB):
        writer.write(data)
        await writer.drain()


@functools.cache
def _public_tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if extra := os.environ.get("NODE_EXTRA_CA_CERTS"):  # most tools would have trusted these too
        context.load_verify_locations(extra)
    return context


def _scheduler_tls(scheduler: Endpoint) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=scheduler.tls_ca)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # gRPC accepts certificates that newer Pythons would not.
    context.set_alpn_protocols(["h2"])
    if scheduler.tls_cert:
        context.load_cert_chain(scheduler.tls_cert, scheduler.tls_key)
    return context
