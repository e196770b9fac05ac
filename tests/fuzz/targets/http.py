"""Bytes on the gateway's port and on a sandbox's proxy. No socket is opened: both ends are in memory.

Property of the gateway: a whole request gets one well-formed answer that is no 500, an event stream has only
the fields that we wrote, and an upload arrives whole or not at all. Property of the proxy: a whole request
gets an answer, and what is passed on is one request, which names the host that was dialled and no other.
"""

import asyncio
import functools
import gzip
import logging
import re
from contextlib import suppress
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import urlsplit

import h11
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from taskyard.core.errors import NotFound, Unauthenticated
from taskyard.gateway.api.floods import FloodLimiter
from taskyard.gateway.app import make_app
from taskyard.gateway.settings import GatewaySettings
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.methods import public_methods
from taskyard.runtime_agent.sandbox import proxy
from taskyard.runtime_agent.sandbox.dialling import Refused
from taskyard.v1.attachment_pb2 import UploadAttachmentRequest
from taskyard.v1.task_pb2 import SubmitTaskRequest
from tests.fuzz.mutations import as_json, damaged_bytes, damaged_tree

BEARER = b"Authorization: Bearer good"

_METHODS = {method.request: method for method in public_methods()}
_UNARY = sorted((m for m in _METHODS.values() if m.shape == "unary_unary"), key=lambda method: method.path)
_SUBMIT = _METHODS[SubmitTaskRequest].path.encode()
_EVENT = {"action": "opened", "repository": {"full_name": "a/b"}, "object_attributes": {"action": "open"}}
_BROWSER = [
    b"Cookie: taskyard-80=token=lost&workspace=w; taskyard-80-workspace=w",
    b"Origin: http://localhost:80",
]
_REQUESTS = [
    (b"POST " + _SUBMIT, [BEARER, b"Content-Type: application/proto"], b"\n\x02hi\x12\x03\n\x01a"),
    (b"POST /api/attachments?name=a%20b.txt", [BEARER], b"The content of a file."),
    (b"GET /api/attachments/1", [BEARER, b"Taskyard-Workspace: w", b"Taskyard-Person: p"], b""),
    (b"GET /api/events?kind=task&cursor=c1&issue=1", [BEARER], b""),
    (b"GET /api/tasks/1/log", [BEARER, b"Last-Event-ID: c1"], b""),
    (b"POST /api/workspaces/w/issues/1/resume", [BEARER], {"issue": "1"}),
    (b"POST /hooks/secret", [b"X-GitHub-Event: issues", b"X-Hub-Signature-256: sha256=0"], _EVENT),
    (b"POST /hooks/secret", [b"X-Gitea-Event: issues"], b"payload=%7B%22action%22%3A%22opened%22%7D"),
    (b"POST /hooks/forges/1", [b"Webhook-Signature: v1,a", b"Webhook-Timestamp: 1"], _EVENT),
    (b"POST /login", _BROWSER, b"token=good&workspace=w"),
    (b"POST /logout", _BROWSER, b""),
    (b"GET /issues/1?workspace=w", _BROWSER, b""),
    (b"GET /tasks?page=1", [b"Cookie: taskyard-80=token=stale"], b""),
    (b"GET /static/1/missing.css", [b"If-None-Match: a"], b""),
    (b"GET /healthz", [], b""),
]
_TO_PROXY = [
    b"CONNECT allowed.test:443 HTTP/1.1\r\nHost: allowed.test:443\r\n\r\n",
    b"GET http://me@allowed.test:80/a?b=c HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\n\r\n",
    b"POST http://allowed.test/ HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nContent-Length: 2\r\n\r\nhi",
]
_TO_API = b"POST /v1/messages HTTP/1.1\r\nHost: a\r\nX-Api-Key: stand-in\r\nX-Note: stand-in\r\n\r\n"
REPLY = b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok"
_WORDS = [b"\r\nHost: [", b"[::1]", b"\r\nContent-Length: 5", b"\r\nTransfer-Encoding: chunked", b"HTTP/1.0"]
_WORDS += [b"\r\nContent-Encoding: gzip", b"\r\nExpect: 100-continue", b"\r\n ", b"%0d", b"%ed%a0%80", b"//"]


class Case(NamedTuple):
    kind: str  # This is `gateway`, `proxy` or `api`.
    request: bytes
    reply: bytes = REPLY  # It is what the server behind the proxy says.


def request_of(start, headers, body=b"", host=b"localhost:80"):
    """The bytes of a request to the gateway."""
    if not any(b"chunked" in header for header in headers):
        headers = [*headers, b"Content-Length: %d" % len(body)]
    return b"\r\n".join([start + b" HTTP/1.1", b"Host: " + host, *headers, b"", body])


def make(chance):
    kind = chance.choice(["gateway", "gateway", "gateway", "proxy", "api"])
    if kind == "gateway":
        return Case(kind, _to_gateway(chance))
    request = _TO_API if kind == "api" else chance.choice(_TO_PROXY)
    if chance.randrange(3):
        return Case(kind, damaged_bytes(chance, request, _WORDS))
    return Case(kind, request, damaged_bytes(chance, REPLY, _WORDS))


def _to_gateway(chance):
    start, headers, body = chance.choice(_REQUESTS) if chance.randrange(3) else _call(chance)
    if isinstance(body, dict):
        body = as_json(damaged_tree(chance, body, [*_EVENT, *body]))
    pieces = [start, b"localhost:80", body, *headers]
    if chance.randrange(3):
        which = chance.randrange(len(pieces))
        pieces[which] = damaged_bytes(chance, pieces[which], _WORDS)
    start, host, body, *headers = pieces
    if not chance.randrange(4):
        body, headers = gzip.compress(body, mtime=0), [*headers, b"Content-Encoding: gzip"]
        body = chance.choice([body, body * 2, damaged_bytes(chance, body)])
    if not chance.randrange(4):
        body, headers = (
            b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body),
            [*headers, b"Transfer-Encoding: chunked"],
        )
    request = request_of(start, headers, body, host)
    return request if chance.randrange(6) else damaged_bytes(chance, request, _WORDS)


def _call(chance):
    method = chance.choice(_UNARY)
    headers = [BEARER, b"Content-Type: application/json; charset=utf-8", b"Connect-Timeout-Ms: 500"]
    return b"POST " + method.path.encode(), headers, _fields(chance, method.request.DESCRIPTOR)


def _fields(chance, message):
    """JSON for a few of a message's fields, with values of their types."""
    known = {"Duration": "1.5s", "Timestamp": "2030-01-31T09:00:00Z", "FieldMask": "a,b"}
    if message.name in known:
        return known[message.name]
    found = {}
    for field in (chance.choice(message.fields) for _ in range(2) if message.fields):
        if field.message_type and field.message_type.GetOptions().map_entry:
            found[field.name] = {"key": "value"}
            continue
        plain = {field.TYPE_STRING: "text", field.TYPE_BYTES: "QUJD", field.TYPE_BOOL: True}.get(
            field.type, 1
        )
        value = _fields(chance, field.message_type) if field.message_type else plain
        found[field.name] = [value] if field.is_repeated else value
    return found


def check(case, folder):
    check_it = _check_gateway if case.kind == "gateway" else _check_proxy
    return asyncio.run(asyncio.wait_for(check_it(case), 60))


class _Wire(asyncio.Transport):
    """One direction of a connection. It keeps what is written, as a transport or as a StreamWriter."""

    def __init__(self):
        super().__init__({"sockname": ("127.0.0.1", 80), "peername": ("127.0.0.1", 50000)})
        self.data, self.closed = b"", False

    def write(self, data):
        self.data += data

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed

    def can_write_eof(self):
        return True

    def write_eof(self):
        pass

    pause_reading = resume_reading = write_eof

    async def drain(self):
        await asyncio.sleep(0)


class _Scheduler:
    """Takes what could be sent to the real one, and gives empty answers."""

    def __init__(self):
        self.requests = []

    async def call(self, request, credentials, timeout=0):
        call_metadata(credentials.token, credentials.workspace, credentials.person)
        self.requests.append(type(request).FromString(request.SerializeToString()))
        if credentials.token == "lost":
            raise NotFound("There is no such record.")
        if credentials.token not in ("", "good"):
            raise Unauthenticated("The token is not known.")
        return _METHODS[type(request)].response()

    async def watch(self, request, credentials):
        yield await self.call(request, credentials)


@functools.cache
def _gateway():
    logging.getLogger("uvicorn.error").addFilter(lambda record: record.levelno >= logging.ERROR)
    config = uvicorn.Config(
        make_app(GatewaySettings(), None, None), lifespan="off", ws="none", log_config=None, access_log=False
    )
    config.load()
    return config


async def ask_gateway(request):
    """Give the gateway these bytes. Returns those of its answer, and the calls that it has made."""
    config, server, wire = _gateway(), ServerState(), _Wire()
    state = config.app.state
    state.scheduler, state.stopping = _Scheduler(), asyncio.Event()
    state.floods, state.failed_sign_ins = FloodLimiter("deliveries"), FloodLimiter("sign-ins")
    protocol = H11Protocol(config, server, {})
    protocol.connection_made(wire)
    if request:  # No socket delivers an empty piece, and uvicorn would spin on one.
        protocol.data_received(request)
    if server.tasks and _message_in(request, h11.Connection(h11.SERVER)):
        await asyncio.wait(server.tasks)
    protocol.connection_lost(None)
    while server.tasks:
        await asyncio.wait(server.tasks)
    return wire.data, state.scheduler.requests


def _message_in(data, parser):
    """The first message in these bytes, with its body; None unless it is whole and well-formed."""
    parser.receive_data(data)
    head, body = None, b""
    with suppress(h11.RemoteProtocolError):
        while data and (event := parser.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
            if isinstance(event, h11.EndOfMessage):
                return SimpleNamespace(head=head, headers=dict(reversed(head.headers)), body=body)
            head, body = (head, body + event.data) if isinstance(event, h11.Data) else (event, body)
    return None


def answer_in(data):
    """The final response in these bytes; None unless it is whole and well-formed."""
    parser = h11.Connection(h11.CLIENT)
    parser.send(h11.Request(method="GET", target="/", headers=[("Host", "localhost")]))
    return _message_in(data, parser)


async def _check_gateway(case):
    data, calls = await ask_gateway(case.request)
    assert not data.startswith(b"HTTP/1.1 500"), data
    if not (asked := _message_in(case.request, h11.Connection(h11.SERVER))):
        return "malformed"
    if asked.head.method in (b"HEAD", b"CONNECT") or asked.head.http_version != b"1.1":
        assert data.startswith(b"HTTP/1.1 ")  # These answers are framed in ways of their own.
        return "answered"
    answer = answer_in(data)
    assert answer, data
    if answer.headers.get(b"content-type", b"").startswith(b"text/event-stream"):
        lines = filter(None, answer.body.splitlines())
        assert all(re.match(rb"(retry|event|id|data|): ", line) for line in lines), answer.body
    for call in calls:
        if isinstance(call, UploadAttachmentRequest) and asked.head.target.startswith(b"/api/attachments"):
            is_packed = asked.headers.get(b"content-encoding", b"").lower() == b"gzip"
            assert call.data == (gzip.decompress(asked.body) if is_packed else asked.body)
    return "answered" if answer.head.status_code < 400 else "refused"


def _say(streams, data):
    streams[0].feed_data(data)
    streams[0].feed_eof()


async def ask_proxy(case):
    """Give the proxy a request. Returns its answer, what it has passed on, and the hosts that it dialled."""
    client, server, dialled = (asyncio.StreamReader(), _Wire()), (asyncio.StreamReader(), _Wire()), []
    _say(client, case.request)

    async def connect(host):
        if host.name != "allowed.test":
            raise Refused(f"The sandbox refused {host}.")
        dialled.append(host)
        asyncio.get_running_loop().call_soon(_say, server, case.reply)
        return server

    with suppress(
        Refused, EOFError
    ):  # The first goes to the task's log, and the second is a client's leaving.
        if case.kind == "api":
            await proxy.serve_api(connect, urlsplit("http://allowed.test"), {"stand-in": "REAL-KEY"}, client)
        else:
            await proxy.serve_proxy(connect, client)
    assert server[1].closed or not dialled
    return client[1].data, server[1].data, dialled


async def _check_proxy(case):
    answer, passed_on, dialled = await ask_proxy(case)
    if not re.search(rb"\n\r?\n", case.request) and not answer:
        assert not dialled
        return "malformed"
    assert answer, "The client got no answer."
    assert b"REAL-KEY" not in answer
    if not dialled:
        assert answer_in(answer).head.status_code in (400, 403)
        return "refused"
    if case.request.startswith(b"CONNECT "):
        assert answer.partition(b"\r\n\r\n")[2] == case.reply
        return "passed on"
    sent, given = h11.Connection(h11.SERVER), h11.Connection(h11.SERVER)
    sent.receive_data(passed_on)
    given.receive_data(case.request)
    head, _ = sent.next_event(), given.next_event()
    assert sent.trailing_data[0] == given.trailing_data[0], "What follows the headers was changed."
    assert proxy.host_of(urlsplit(f"http://{dict(head.headers)[b'host'].decode()}")) == dialled[0]
    assert all(name == b"x-api-key" for name, value in head.headers if b"REAL-KEY" in value)
    assert b"proxy-authorization" not in dict(head.headers)
    return "passed on"
