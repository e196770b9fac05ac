"""Runs reads side by side, and each workspace's writes in turn. Writes that come together share a commit."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import structlog
import tenacity
from prometheus_client import Histogram
from sqlalchemy import Connection

from taskyard.rpc import tracing
from taskyard.task_store.db.commits import RecordKey, Write, commit
from taskyard.task_store.db.dialects import READERS, Dialect, TurnNumber, outage
from taskyard.task_store.db.news import EVERY_WORKSPACE, Hub, News
from taskyard.task_store.db.shares import Shares
from taskyard.task_store.db.transaction import Caches, Tx
from taskyard.task_store.db.wiring import Wiring

log = structlog.get_logger()

T = TypeVar("T")

_WRITES_PER_COMMIT = 500
_TURN_SECONDS = 0.05  # A turn that has taken this long begins no further call.
_GIVE_WAY_SECONDS = 0.02  # The longest that a busy workspace waits for quieter ones before each turn.
_CACHED_SECONDS = 3  # This bounds the writers' memory, and how long an edit by hand goes unseen.

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 15)
_WAITED = Histogram("taskyard_turn_wait_seconds", "Time spent waiting for a turn.", buckets=_BUCKETS)
_HELD = Histogram("taskyard_turn_hold_seconds", "Time spent holding a turn.", buckets=_BUCKETS)

# After the database restarts, the first use of each pooled connection fails. Nothing was committed by then.
_on_stale_connection = tenacity.Retrying(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "connection_invalidated", False)),
    stop=tenacity.stop_after_attempt(2),
    reraise=True,
)


class _Group(NamedTuple):
    """Which writes may share a commit: those of one workspace's turn, or those of one purpose."""

    workspace_id: str = ""
    purpose: str = ""


@dataclass
class _Kept:
    """What one turn has read, which the next may use if nobody else has written in between."""

    number: TurnNumber
    caches: Caches = field(default_factory=dict)
    since: float = field(default_factory=time.monotonic)

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self.since < _CACHED_SECONDS


class Database:
    """The one way in to the database. Its methods are for the event loop, unless they say otherwise."""

    def __init__(self, dialect: Dialect, wiring: Wiring | None = None) -> None:
        self.dialect = dialect
        self.hub = Hub()
        self.closing_write: Callable[[Tx], None] = lambda _: None  # This ends each batch of a turn's writes.
        self._wiring = wiring or Wiring()
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._writers = ThreadPoolExecutor(dialect.turn_writers + dialect.other_writers, "writer")
        self._turn_places = asyncio.Semaphore(dialect.turn_writers)
        self._other_places = (
            asyncio.Semaphore(dialect.other_writers) if dialect.other_writers else self._turn_places
        )
        self._waiting: dict[_Group, list[Write]] = {}
        self._writing: dict[_Group, asyncio.Task[None]] = {}
        self._kept: dict[str, _Kept] = {}
        self._shares = Shares()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Listen to the other replicas during the block. At its end, finish the waiting writes and close."""
        loop, stop = asyncio.get_running_loop(), threading.Event()

        def publish(news: News) -> None:
            if not stop.is_set():
                loop.call_soon_threadsafe(self.hub.publish, news)

        threading.Thread(target=self.dialect.hear_replicas, args=(publish, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            await self.idle()
            self.close()

    async def idle(self) -> None:
        """Wait until no write is left."""
        while self._writing:
            await asyncio.wait(self._writing.values())

    def close(self) -> None:
        """End the threads, and close the connections."""
        self._readers.shutdown(cancel_futures=True)
        self._writers.shutdown()
        self.dialect.engine.dispose()

    async def read(self, query: Callable[[Tx], T]) -> T:
        """Run a query on a snapshot."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, self.read_now, query)

    def read_now(self, query: Callable[[Tx], T]) -> T:
        """Run a query on a snapshot, on the calling thread."""
        try:
            connection, now = _on_stale_connection(self._begin, self.dialect.begin_read)
            with connection:
                return query(Tx(self.dialect, self._wiring, connection, now))
        except Exception as error:
            raise outage(error) or error from None

    def write(
        self,
        workspace_id: str,
        change: Callable[[Tx], T],
        reads: RecordKey | None = None,
        *,
        can_wait: bool = False,
    ) -> asyncio.Future[T]:
        """Make a change in a workspace's turn, or in that of `EVERY_WORKSPACE`, and resolve after the commit.

        `change` runs again if it shared a transaction that was undone. A write that `can_wait` goes behind
        those that cannot, so that a flood of calls holds up neither runtimes' reports nor the clock.
        """
        future = asyncio.get_running_loop().create_future()
        self._enqueue(_Group(workspace_id), Write(tracing.carried(change), future, reads, can_wait))
        return future

    def write_unawaited(self, workspace_id: str, change: Callable[[Tx], None]) -> None:
        """Have a change made in a workspace's turn, unless it already waits. A failure is only logged."""
        if all(write.run != change for write in self._waiting.get(_Group(workspace_id), ())):
            self._enqueue(_Group(workspace_id), Write(change))

    def write_without_turn(self, purpose: str, change: Callable[[Tx], T]) -> asyncio.Future[T]:
        """Make a change that touches no record's body, so that no turn need wait for it.

        Only changes with the same purpose share a commit, so a transaction takes one kind of lock.
        """
        future = asyncio.get_running_loop().create_future()
        self._enqueue(_Group(purpose=purpose), Write(change, future))
        return future

    @contextlib.contextmanager
    def turn(self, workspace_id: str = EVERY_WORKSPACE, waiting_since: float = 0) -> Iterator[Tx]:
        """Take one turn on the calling thread, and commit at the end of the block."""
        asked, kept = waiting_since or time.monotonic(), self._kept.pop(workspace_id, None)
        begin = functools.partial(self.dialect.begin_turn, workspace_id=workspace_id)
        connection, (now, number) = _on_stale_connection(self._begin, begin)
        if not (kept and kept.is_fresh and number.follows(kept.number)):
            kept = _Kept(number)
        kept.number = number
        _WAITED.observe(time.monotonic() - asked)
        with connection, _HELD.time():
            tx = Tx(self.dialect, self._wiring, connection, now, workspace_id, kept.caches)
            yield tx
            tx.commit()
        self._kept[workspace_id] = kept

    @contextlib.contextmanager
    def _without_turn(self) -> Iterator[Tx]:
        connection, now = _on_stale_connection(self._begin, self.dialect.begin_without_turn)
        with connection:
            tx = Tx(self.dialect, self._wiring, connection, now)
            yield tx
            tx.commit()

    def _begin(self, begin: Callable[[Connection], T]) -> tuple[Connection, T]:
        connection = self.dialect.engine.connect()
        try:
            return connection, begin(connection)
        except BaseException:
            connection.close()
            raise

    def _enqueue(self, group: _Group, write: Write) -> None:
        self._waiting.setdefault(group, []).append(write)
        if group not in self._writing:
            # `idle` awaits this task, which ends by itself when its group has no more writes.
            self._writing[group] = asyncio.create_task(self._write_waiting(group))  # noqa: TID251

    async def _write_waiting(self, group: _Group) -> None:
        waiting = self._waiting[group]
        try:
            with self._shares.writing(group.workspace_id) if group.workspace_id else contextlib.nullcontext():
                while waiting:
                    await self._shares.give_way(group.workspace_id, _GIVE_WAY_SECONDS)
                    # A semaphore serves in order, so a busy group lets the others in between its commits.
                    async with self._turn_places if group.workspace_id else self._other_places:
                        if batch := _take_batch(waiting):
                            waiting[:0] = await self._commit(group, batch)
        finally:
            del self._waiting[group], self._writing[group]
            for workspace_id, kept in list(self._kept.items()):
                if not kept.is_fresh:
                    self._kept.pop(workspace_id, None)

    async def _commit(self, group: _Group, batch: list[Write]) -> list[Write]:
        """Commit a batch and answer its callers. Returns the writes for which there was no time."""
        loop, began = asyncio.get_running_loop(), time.monotonic()

        def is_out_of_time() -> bool:
            return group.workspace_id in self._shares.giving_way or time.monotonic() - began > _TURN_SECONDS

        transaction: Callable[[], contextlib.AbstractContextManager[Tx]] = self._without_turn
        if group.workspace_id:
            transaction = functools.partial(self.turn, group.workspace_id, batch[0].since)
            batch.append(Write(self.closing_write))
        commits = await loop.run_in_executor(self._writers, commit, batch, transaction, is_out_of_time)
        if group.workspace_id:
            self._shares.charge(group.workspace_id, time.monotonic() - began)
        for news in commits:
            for effect in news.effects:
                effect()
            self.hub.publish(news)
        for write in batch:
            if not write.can_wait:
                write.settle()
        for note in (note for news in commits for note in news.notes):
            loop.call_soon(note)
        return [write for write in batch if write.can_wait]


def _take_batch(waiting: list[Write]) -> list[Write]:
    """Take the writes for one commit. The first that could wait is made all the same, so none starves."""
    waiting.sort(key=lambda write: write.can_wait)
    batch = [write for write in waiting[:_WRITES_PER_COMMIT] if write.is_wanted()]
    del waiting[:_WRITES_PER_COMMIT]
    if first := next((write for write in batch if write.can_wait), None):
        first.can_wait = False
    return batch
