"""Passes calls on records to the store as raw bytes, with the caller's token and never our own."""

import asyncio
from typing import Any

import grpc

from taskyard.core.errors import DeadlineExceeded
from taskyard.rpc import tracing
from taskyard.rpc.auth import PERSON_KEY, TOKEN_KEY, WORKSPACE_KEY
from taskyard.rpc.errors import cut_off
from taskyard.rpc.methods import Method
from taskyard.rpc.serving import Context, Route
from taskyard.scheduler.batches import LARGEST_REQUEST, Batches
from taskyard.scheduler.store import STORE, store_error

_UNARY_SECONDS = 60  # This holds for callers that set no deadline.


def relay(method: Method, channel: "grpc.aio.Channel", batches: Batches) -> Route:
    """A route that forwards calls of `method` to the store, and its responses or its error back."""
    invoke = getattr(channel, method.shape)(method.path)
    longest = _UNARY_SECONDS if method.shape == "unary_unary" else None
    # A read's answer can be a page of some megabytes, which would hold up the answers behind it.
    may_batch = method.shape == "unary_unary" and not method.read_only

    async def handle(request: Any, context: Context) -> bytes | None:
        given: Any = context.invocation_metadata() or ()
        metadata = [(key, value) for key, value in given if key in (TOKEN_KEY, WORKSPACE_KEY, PERSON_KEY)]
        metadata = tracing.with_parent(metadata)
        timeout = context.time_remaining() or longest
        if may_batch and batches.is_open and len(request) <= LARGEST_REQUEST:
            try:
                async with asyncio.timeout(timeout):
                    return await batches.call(method.name, metadata, request)
            except TimeoutError:
                raise DeadlineExceeded(f"No answer came from {STORE} in time; try again.") from None
        call = invoke(request, metadata=metadata, timeout=timeout)
        try:
            if not method.server_streaming:
                return bytes(await call)
            async for message in call:
                await context.write(message)
        except grpc.RpcError as error:
            raise store_error(error) from error
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # grpcio cancels an upload that breaks as it is closed. With no status, its caller would hang.
            raise cut_off(STORE) from None
        finally:
            call.cancel()
        return None

    return Route(method, handle)
