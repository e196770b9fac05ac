"""Relays small writes to the store in batches, over one stream.

A gRPC call of its own costs the scheduler and the store more than most writes do. On a stream, the calls
that come together share a message. While the stream is not open, calls go one by one.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Iterable

import grpc

from taskyard.core.errors import TaskyardError, Unavailable, error_for
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.rpc.concurrency import background
from taskyard.rpc.errors import cut_off
from taskyard.scheduler.store import STORE, Store, store_error

RelayCall = grpc.aio.StreamStreamCall[pb.RelayRequest, pb.RelayResponse]

LARGEST_REQUEST = 16 * 1024  # A larger one would hold up the calls behind it.
_CALLS_PER_MESSAGE = 200
_REDIAL_SECONDS = 0.5


class Batches:
    """The scheduler's end of the Relay call."""

    def __init__(self, store: Store) -> None:
        self.is_open = False
        self._store = store
        self._numbers = itertools.count(1)
        self._unsent: list[pb.RelayedCall] = []
        self._unanswered: dict[int, asyncio.Future[bytes]] = {}
        self._wake = asyncio.Event()

    async def call(self, method: str, metadata: Iterable[tuple[str, str]], request: bytes) -> bytes:
        """Relay one call, and return the store's response or raise its error. The stream must be open."""
        number = next(self._numbers)
        self._unsent.append(
            pb.RelayedCall(number=number, method=method, metadata=dict(metadata), request=request)
        )
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._unanswered[number] = answer
        self._wake.set()
        try:
            return await answer
        finally:
            self._unanswered.pop(number, None)

    async def run(self) -> None:
        """Keep a Relay call open, until cancelled."""
        while True:
            call = self._store.relay()
            error: TaskyardError = cut_off(STORE)
            try:
                async with background(self._speak(call)):
                    await self._listen(call)
            except grpc.RpcError as failure:
                error = store_error(failure)
            finally:
                self.is_open, self._unsent = False, []
                call.cancel()
                for answer in self._unanswered.values():
                    if not answer.done():
                        answer.set_exception(Unavailable(error.message, error.reason))
            await asyncio.sleep(_REDIAL_SECONDS)

    async def _listen(self, call: RelayCall) -> None:
        is_first = True
        async for response in call:
            self.is_open, is_first = self.is_open or is_first, False
            for answer in response.answers:
                self._settle(answer)
            # A store that cannot use its database is left too, since the next call may reach another.
            if response.closing or any(each.refusal.code == Unavailable.code for each in response.answers):
                self.is_open = False
                self._wake.set()

    def _settle(self, answer: pb.RelayedAnswer) -> None:
        if not (waiting := self._unanswered.get(answer.number)) or waiting.done():
            return
        if answer.HasField("refusal"):
            waiting.set_exception(
                error_for(answer.refusal.code, answer.refusal.message, answer.refusal.reason)
            )
        else:
            waiting.set_result(answer.response)

    async def _speak(self, call: RelayCall) -> None:
        self._wake.clear()
        # If the call ends during a write, `_listen` learns why.
        with contextlib.suppress(asyncio.InvalidStateError, grpc.RpcError):
            while True:
                await self._wake.wait()
                self._wake.clear()
                while batch := self._unsent[:_CALLS_PER_MESSAGE]:
                    del self._unsent[:_CALLS_PER_MESSAGE]
                    # A call whose caller has left, or has had its timeout, is not made any more.
                    await call.write(
                        pb.RelayRequest(calls=[c for c in batch if c.number in self._unanswered])
                    )
                if not self.is_open:
                    await call.done_writing()
                    return
