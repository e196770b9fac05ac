"""Requests of which a part was once lost in silence, or which got no answer."""

import asyncio
import gzip
import os
from contextlib import closing

import pytest

from taskyard.core.hosts import Host
from taskyard.runtime_agent.sandbox import dialling
from taskyard.v1.attachment_pb2 import UploadAttachmentRequest
from tests.fuzz.targets.http import BEARER, Case, answer_in, ask_gateway, ask_proxy, request_of

GET = b"GET http://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n"


@pytest.mark.parametrize("more", [gzip.compress(b"second"), b"text"], ids=["member", "text"])
def test_what_follows_a_gzip_stream_is_not_dropped_in_silence(more):
    headers = [BEARER, b"Content-Encoding: gzip"]
    request = request_of(b"POST /api/attachments?name=a", headers, gzip.compress(b"first") + more)
    data, calls = asyncio.run(ask_gateway(request))
    assert answer_in(data).head.status_code == 400
    assert b"more follows" in answer_in(data).body
    assert UploadAttachmentRequest not in map(type, calls)


@pytest.mark.parametrize("line_break", [b"%0a", b"%0d"])
def test_a_cursor_cannot_add_lines_to_an_event_stream(line_break):
    data, _ = asyncio.run(
        ask_gateway(request_of(b"GET /api/events?cursor=c%sevent:end" % line_break, [BEARER]))
    )
    assert answer_in(data).head.status_code == 400
    assert b"cursor" in answer_in(data).body


@pytest.mark.parametrize("body", [b"hi", b"one\r\n\r\ntwo"])
def test_the_proxy_takes_bare_line_feeds_and_keeps_the_body(body):
    request = b"POST http://allowed.test/ HTTP/1.1\nHost: a\nContent-Length: %d\n\n%s" % (len(body), body)
    reply = b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok"
    answer, passed_on, _ = asyncio.run(ask_proxy(Case("proxy", request, reply)))
    assert passed_on.partition(b"\r\n\r\n")[2] == body
    assert answer_in(answer).body == b"ok"


BAD_REPLIES = {
    "none": b"",
    "cut": b"HTTP/1.1 200 OK\r\nConte",
    "endless": b"HTTP/1.1 200 OK\r\n" + b"a: b\r\n" * 20_000,
}


@pytest.mark.parametrize("reply", BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_the_proxy_says_when_a_server_gives_no_answer(reply):
    answer, _, _ = asyncio.run(ask_proxy(Case("proxy", GET, reply)))
    assert answer_in(answer).head.status_code == 502
    assert b"no answer" in answer_in(answer).body


@pytest.mark.parametrize("reply", BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_an_outer_proxy_that_gives_no_answer_is_a_failure_to_connect(reply, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    async def answer(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(reply)

    async def connect():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            monkeypatch.setenv("https_proxy", f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
            await dialling.connect(Host("allowed.test", 443))

    with pytest.raises(OSError, match="own proxy gave no answer"):
        asyncio.run(connect())
