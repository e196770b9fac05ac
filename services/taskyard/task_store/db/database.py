"""Runs reads side by side, and writes in turn, with those that arrive together sharing a commit."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import structlog
import tenacity
from sqlalchemy import Connection

from taskyard.core import times
from taskyard.core.errors import TaskyardError
from taskyard.task_store.db.dialects import READERS, Dialect, outage
from taskyard.task_store.db.news import Hub, News
from taskyard.task_store.db.transaction import Tx

log = structlog.get_logger()

T = TypeVar("T")

_WRITES_PER_COMMIT = 500
_REMEMBERED_FOR = 3 * times.SECOND  # bounds the writer's memory, and how long an edit by hand goes unseen

# After the database restarts, the first use of each pooled connection fails. Nothing was committed by then.
_on_stale_connection = tenacity.Retrying(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "connection_invalidated", False)),
    stop=tenacity.stop_after_attempt(2),
    reraise=True,
)


@contextlib.contextmanager
def _closing_on_error(connection: Connection) -> Iterator[Connection]:
    try:
        yield connection
    except BaseException:
        connection.close()
        raise


class Undo(Exception):
    """Raised by a write that wants its changes undone, and its caller to get this result all the same."""

    def __init__(self, result: object) -> None:
        super().__init__("The change was only a trial.")
        self.result = result


@dataclass
class _Write:
    run: Callable[[Tx], Any]
    future: asyncio.Future[Any] | None = None
    receipt_id: str = ""
    result: Any = None
    error: Exception | None = None

    def is_wanted(self) -> bool:
        """Not once its caller has left."""
        return not (self.future and self.future.done())

    def settle(self) -> None:
        if not self.future:
            if self.error and not isinstance(self.error, TaskyardError):
                log.error("a write failed", exc_info=self.error)
        elif not self.is_wanted():
            return
        elif isinstance(self.error, Undo):
            self.future.set_result(self.error.result)
        elif self.error:
            self.future.set_exception(self.error)
        else:
            self.future.set_result(self.result)


class Database:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.hub = Hub()
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._writer = ThreadPoolExecutor(1, "writer")
        self.closing_write: Callable[[Tx], None] = lambda _: None  # ends every shared commit
        self._kept: Tx | None = None
        self._waiting: list[_Write] = []
        self._writing: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop, stop = asyncio.get_running_loop(), threading.Event()

        def publish(news: News) -> None:
            if not stop.is_set():
                loop.call_soon_threadsafe(self.hub.publish, news)

        threading.Thread(target=self.dialect.hear_replicas, args=(publish, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            if self._writing:
                await self._writing
            self._readers.shutdown(cancel_futures=True)
            self._writer.shutdown()
            self.close()

    async def read(self, query: Callable[[Tx], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self.read_now, query)

    def read_now(self, query: Callable[[Tx], T]) -> T:
        try:
            tx = _on_stale_connection(self._begin_read)
            with tx.connection:
                return query(tx)
        except Exception as error:
            raise outage(error) or error from None

    def write(self, change: Callable[[Tx], T], receipt_id: str = "") -> asyncio.Future[T]:
        """Resolves after the commit. `change` may be run again if it shared a transaction that was undone."""
        future = asyncio.get_running_loop().create_future()
        self._enqueue(_Write(change, future, receipt_id))
        return future

    def write_unawaited(self, change: Callable[[Tx], None]) -> None:
        """Have this change made soon, unless it is already waiting. A failure is only logged."""
        if all(write.run != change for write in self._waiting):
            self._enqueue(_Write(change))

    def _enqueue(self, write: _Write) -> None:
        self._waiting.append(write)
        if not self._writing:
            self._writing = asyncio.create_task(self._write_waiting())

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Tx]:
        """One writer's turn, on the calling thread."""
        tx = _on_stale_connection(self._begin_write)
        try:
            yield tx
            tx.flush(tx.news)
            tx.connection.commit()
        except BaseException:
            tx.connection.close()  # what it remembers went with the rollback
            raise
        self._kept = tx

    def close(self) -> None:
        if self._kept:
            self._kept.connection.close()
        self.dialect.engine.dispose()

    def _begin_write(self) -> Tx:
        kept, self._kept = self._kept, None
        connection = kept.connection if kept else self.dialect.engine.connect()
        with _closing_on_error(connection):
            now, undisturbed = self.dialect.begin_write(connection)
        if kept and undisturbed and 0 <= now - kept.opened < _REMEMBERED_FOR:
            kept.begin(now)
            return kept
        return Tx(self.dialect, connection, now)

    def _begin_read(self) -> Tx:
        with _closing_on_error(self.dialect.engine.connect()) as connection:
            return Tx(self.dialect, connection, self.dialect.begin_read(connection))

    async def _write_waiting(self) -> None:
        while self._waiting:
            batch = [write for write in self._waiting[:_WRITES_PER_COMMIT] if write.is_wanted()]
            del self._waiting[:_WRITES_PER_COMMIT]
            batch.append(_Write(self.closing_write))
            for news in await asyncio.get_running_loop().run_in_executor(self._writer, self._commit, batch):
                for effect in news.effects:
                    effect()
                self.hub.publish(news)
            for write in batch:
                write.settle()
        self._writing = None

    def _commit(self, batch: Sequence[_Write]) -> list[News]:
        """Commit the writes that succeed, in order, and leave no trace of those that fail."""
        commits, groups = [], [batch]
        while groups:
            if not (group := groups.pop()):
                continue
            done = 0
            try:
                with self.transaction() as tx:
                    tx.receipts.load(write.receipt_id for write in group)
                    for write in group:
                        write.result = write.run(tx)
                        done += 1
                commits.append(tx.news)
            except Exception as error:
                if down := outage(error):
                    for write in (write for rest in (group, *groups) for write in rest):
                        write.error = down
                    break
                if len(group) == 1:
                    group[0].error = error
                elif isinstance(error, TaskyardError | Undo):
                    group[done].error = error
                    groups += [group[done + 1 :], group[:done]]
                else:  # a flush can fail for an earlier write's rows, so the culprit is unknown
                    groups += [[write] for write in reversed(group)]
        return commits
