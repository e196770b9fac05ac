"""Serves the public RPCs: parsing, authorising, and answering a repeated request from its receipt."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.message import DecodeError, Message

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument, TaskyardError
from taskyard.rpc.auth import read_metadata
from taskyard.rpc.methods import Method, public_methods
from taskyard.rpc.serving import Context, Route
from taskyard.task_store.api import checks
from taskyard.task_store.api.callers import authorise
from taskyard.task_store.api.handlers import STREAMING, UNARY, Stream
from taskyard.task_store.api.receipts import Ticket
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.settings import StoreSettings

_CHECKED_AT_ONCE = 64 * limits.KIB

# Importing these fills the table of handlers.
_FEATURES = """
    setup.workspaces setup.tokens setup.agents setup.repositories setup.apply
    tasks.api tasks.logs tasks.checkpoints tasks.diffs tasks.usage runtimes.api
    issues.api issues.actions threads.comments threads.chats autopilots.api autopilots.webhooks
    workflows.templates workflows.api inbox events
"""


def public_routes(database: Database, settings: StoreSettings) -> list[Route]:
    for feature in _FEATURES.split():
        importlib.import_module(f"taskyard.task_store.{feature}")
    return [
        _unary(method, database) if method.name in UNARY else _streaming(method, database, settings)
        for method in public_methods()
        if method.name in UNARY or method.name in STREAMING
    ]


def parse(method: Method, data: bytes) -> Any:
    try:
        return method.request.FromString(data)
    except DecodeError as error:
        raise InvalidArgument(f"The request is not a valid {method.request.__name__}.") from error


def _checked(method: Method, data: bytes) -> Any:
    request = parse(method, data)
    if b"\0" in data:
        checks.no_nul(request)
    return request


def _unary(method: Method, database: Database) -> Route:
    handler = UNARY[method.name]

    async def handle(data: bytes, context: Context) -> bytes:
        secret, workspace = read_metadata(context.invocation_metadata())
        # Checking takes a while, so not for a stranger, nor on the event loop.
        if len(data) > _CHECKED_AT_ONCE:
            await database.read(lambda tx: authorise(tx, method.name, secret, workspace))
            request = await asyncio.to_thread(_checked, method, data)
        else:
            request = _checked(method, data)
        request_id = getattr(request, "request_id", "")
        ticket = Ticket(secret, workspace, method.name, request_id, request) if request_id else None

        def run(tx: Tx) -> bytes:
            caller = authorise(tx, method.name, secret, workspace)
            if ticket and (earlier := ticket.earlier_answer(tx)) is not None:
                return earlier
            answer = handler(tx, caller, request).SerializeToString()
            if ticket:
                ticket.keep(tx, caller.workspace_id, answer)
            return answer

        return await (
            database.read(run) if method.read_only else database.write(run, ticket.id if ticket else "")
        )

    return Route(method, handle)


def _streaming(method: Method, database: Database, settings: StoreSettings) -> Route:
    handler = STREAMING[method.name]

    async def parse_each(pieces: AsyncIterator[bytes]) -> AsyncIterator[Any]:
        async for data in pieces:
            yield _checked(method, data)

    async def handle(data: Any, context: Context) -> bytes | None:
        async def send(message: Message) -> None:
            await context.write(message.SerializeToString())

        stream = Stream(database, settings, method.name, *read_metadata(context.invocation_metadata()), send)
        request = parse_each(data) if method.client_streaming else _checked(method, data)
        try:
            response = await handler(stream, request)
        except TaskyardError:
            if method.client_streaming:  # a caller that is cut off in mid-write never learns the status
                async for _ in request:
                    pass
            raise
        return None if response is None else response.SerializeToString()

    return Route(method, handle)
