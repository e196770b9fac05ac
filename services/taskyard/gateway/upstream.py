"""Calls to the scheduler, always with the caller's own token."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import Message
from starlette.requests import Request

from taskyard.core.errors import NotFound, Unauthenticated
from taskyard.gateway.credentials import Credentials, credentials_of
from taskyard.rpc import tracing
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.errors import from_rpc_error
from taskyard.rpc.methods import Method, public_methods
from taskyard.rpc.metrics import record_call

CALL_SECONDS = 60.0
DIAL_SECONDS = 2.0
LARGEST_PAGE = 1000

_METHODS = {method.request: method for method in public_methods()}


class Scheduler:
    """The gateway's one channel to the scheduler. The type of a request selects its RPC."""

    def __init__(self, channel: "grpc.aio.Channel", address: str) -> None:
        self._channel = channel
        self._name = f"the scheduler at {address}"

    async def call(self, request: Message, credentials: Credentials, timeout: float = CALL_SECONDS) -> Any:
        """Make the unary call that takes this kind of request."""
        method = _METHODS[type(request)]
        send = self._channel.unary_unary(method.path, _serialize, method.response.FromString)
        metadata = call_metadata(credentials.token, credentials.workspace, credentials.person)
        with tracing.call(method.path, "client"):
            async with self._calling(method):
                return await send(request, metadata=tracing.with_parent(metadata), timeout=timeout)

    async def watch(self, request: Message, credentials: Credentials) -> AsyncGenerator[Any]:
        """Yield the responses of the streaming call that takes this kind of request."""
        method = _METHODS[type(request)]
        send = self._channel.unary_stream(method.path, _serialize, method.response.FromString)
        metadata = call_metadata(credentials.token, credentials.workspace, credentials.person)
        async with self._calling(method):
            call = send(request, metadata=metadata)
            try:
                async for answer in call:
                    yield answer
            finally:
                call.cancel()

    @contextlib.asynccontextmanager
    async def _calling(self, method: Method) -> AsyncIterator[None]:
        if self._channel.get_state() != grpc.ChannelConnectivity.READY:
            # A scheduler that has just come back may not have been redialled yet.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._channel.channel_ready(), DIAL_SECONDS)
        began, code = time.perf_counter(), "CANCELLED"
        try:
            yield
            code = "OK"
        except grpc.RpcError as error:
            code = error.code().name
            raise from_rpc_error(error, self._name) from error
        finally:
            record_call(method.name, code, None if method.server_streaming else time.perf_counter() - began)


def _serialize(request: Message) -> bytes:
    return request.SerializeToString()


class Api:
    """The public API, as one caller sees it."""

    def __init__(self, request: Request, credentials: Credentials | None = None) -> None:
        self._scheduler: Scheduler = request.app.state.scheduler
        self._credentials = credentials or credentials_of(request)
        if not self._credentials.token:
            raise Unauthenticated("Send a token, in the header `Authorization: Bearer TOKEN`.", "NO_TOKEN")

    async def call(self, request: Message, timeout: float = CALL_SECONDS) -> Any:
        """Make the unary call that takes this kind of request."""
        return await self._scheduler.call(request, self._credentials, timeout)

    async def find(self, request: Message) -> Any:
        """Like `call`, but None for a record that is not there, such as one deleted since it was listed."""
        try:
            return await self.call(request)
        except NotFound:
            return None

    def watch(self, request: Message) -> AsyncGenerator[Any]:
        """Yield the responses of the streaming call that takes this kind of request."""
        return self._scheduler.watch(request, self._credentials)

    async def all(self, request: Any) -> list[Any]:
        """The records on every page of a list. They are its answer's first field."""
        records: list[Any] = []
        request.page_size = LARGEST_PAGE
        while True:
            page = await self.call(request)
            records += getattr(page, page.DESCRIPTOR.fields[0].name)
            if not page.next_page_token:
                return records
            request.page_token = page.next_page_token
