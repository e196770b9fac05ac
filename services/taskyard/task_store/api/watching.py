"""The loop that all watches share: read, send, and wait for a wake-up."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from google.protobuf.message import Message

from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.handlers import Stream
from taskyard.task_store.db.transaction import Tx

_LOOK_AGAIN_SECONDS = 5  # wake-ups between replicas can be lost
_QUIET_SECONDS = 20  # proxies close streams that carry nothing
_GATHER_SECONDS = 0.02  # a busy topic is read in batches, not once a commit


@dataclass(frozen=True)
class Reading:
    response: Message
    is_news: bool
    more: bool = False
    last: bool = False


async def watch(stream: Stream, topic: str, read: Callable[[Tx, Caller], Reading]) -> None:
    quiet_until = 0.0
    with stream.database.hub.watching(topic) as woken:
        while True:
            woken.clear()
            reading = await stream.read(read)
            if reading.is_news or time.monotonic() >= quiet_until:
                await stream.send(reading.response)
                quiet_until = time.monotonic() + _QUIET_SECONDS
            if reading.more:
                continue
            if reading.last:
                return
            await asyncio.sleep(_GATHER_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), _LOOK_AGAIN_SECONDS)
