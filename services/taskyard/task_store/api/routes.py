"""Serves the public RPCs: parsing each request, and passing it to its handler."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.message import DecodeError, Message

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument, TaskyardError
from taskyard.rpc.auth import read_metadata, read_person
from taskyard.rpc.methods import Method, public_methods
from taskyard.rpc.serving import Context, Route
from taskyard.task_store.access.callers import authorise
from taskyard.task_store.access.last_use import UseRecorder
from taskyard.task_store.api import wiring
from taskyard.task_store.api.rate_limits import RateLimits
from taskyard.task_store.api.unary import Credentials, UnaryCalls
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.handlers import STREAMING, UNARY, Stream
from taskyard.task_store.db.database import Database
from taskyard.task_store.settings import StoreSettings

_PARSED_AT_ONCE = 64 * limits.KIB


def public_routes(database: Database, settings: StoreSettings) -> list[Route]:
    """A route for each public method that has a handler."""
    wiring.load_handlers()
    uses, rates = UseRecorder(database), RateLimits(settings.calls_per_second)
    return [
        _unary(method, database, uses, rates)
        if method.name in UNARY
        else _streaming(method, database, settings, uses, rates)
        for method in public_methods()
        if method.name in UNARY or method.name in STREAMING
    ]


def _parse(method: Method, data: bytes) -> Any:
    try:
        request = method.request.FromString(data)
    except DecodeError as error:
        raise InvalidArgument(f"The request is not a valid {method.request.__name__}.") from error
    if b"\0" in data:
        checks.no_nul(request)
    return request


def _admit(context: Context, rates: RateLimits) -> Credentials:
    metadata = context.invocation_metadata()
    given = Credentials(*read_metadata(metadata), read_person(metadata))
    rates.admit(given.secret)
    return given


def _unary(method: Method, database: Database, uses: UseRecorder, rates: RateLimits) -> Route:
    calls = UnaryCalls(method, database)

    async def handle(data: bytes, context: Context) -> bytes:
        given = _admit(context, rates)
        if len(data) <= _PARSED_AT_ONCE:
            request = _parse(method, data)
        else:
            # A large request is slow to check, so that is done neither for a stranger nor on the event loop.
            await calls.admit(given)
            request = await asyncio.to_thread(_parse, method, data)
        async with rates.place_to_read(given.secret) if method.read_only else contextlib.nullcontext():
            response = await calls.answer(given, request)
        uses.note(given.secret)
        return response

    return Route(method, handle)


def _streaming(
    method: Method, database: Database, settings: StoreSettings, uses: UseRecorder, rates: RateLimits
) -> Route:
    handler = STREAMING[method.name]

    async def parse_each(pieces: AsyncIterator[bytes]) -> AsyncIterator[Any]:
        async for data in pieces:
            yield _parse(method, data)

    async def handle(data: Any, context: Context) -> bytes | None:
        async def send(message: Message) -> None:
            uses.note(secret)
            await context.write(message.SerializeToString())

        secret, workspace, person = dataclasses.astuple(_admit(context, rates))
        stream = Stream(
            database, settings, lambda tx: authorise(tx, method.name, secret, workspace, person), send
        )
        request = parse_each(data) if method.client_streaming else _parse(method, data)
        try:
            response = await handler(stream, request)
        except TaskyardError:
            # A caller that is cut off while it writes never learns the status, so let it finish first.
            if method.client_streaming:
                async for _ in request:
                    pass
            raise
        uses.note(secret)
        return None if response is None else response.SerializeToString()

    return Route(method, handle)
