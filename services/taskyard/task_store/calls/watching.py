"""The loop that all watches share: read, send, and wait for a wake-up."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from google.protobuf.message import Message

from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import Stream
from taskyard.task_store.db.transaction import Tx

LOOK_AGAIN_SECONDS = 5  # Wake-ups between replicas can be lost.
_QUIET_SECONDS = 20  # Proxies close streams that carry nothing.
_GATHER_SECONDS = 0.02  # A busy topic is read in batches, not once for each commit.


@dataclass(frozen=True)
class Reading:
    """What one read of a watch found."""

    response: Message
    is_news: bool  # Without news, the response is sent only to keep the stream open.
    more: bool = False  # More is ready to be read at once.
    last: bool = False  # The watch is over.


async def watch(stream: Stream, topic: str, read: Callable[[Tx, Caller], Reading]) -> None:
    """Send what `read` finds, and read again whenever the topic has news, until it says that it is over."""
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
                await asyncio.wait_for(woken.wait(), LOOK_AGAIN_SECONDS)
