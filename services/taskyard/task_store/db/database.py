"""Runs reads side by side, and writes in turn, with those that arrive together sharing a commit."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import tenacity

from taskyard.core.errors import TaskyardError
from taskyard.task_store.db.dialects import READERS, Dialect, outage
from taskyard.task_store.db.news import Hub, News
from taskyard.task_store.db.transaction import Tx

T = TypeVar("T")

_WRITES_PER_COMMIT = 500

# After the database restarts, the first use of each pooled connection fails. Nothing was committed by then.
_on_stale_connection = tenacity.Retrying(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "connection_invalidated", False)),
    stop=tenacity.stop_after_attempt(2),
    reraise=True,
)


class Undo(TaskyardError):
    """Raised by a write that wants its changes undone, and its caller to get this result all the same."""

    def __init__(self, result: object) -> None:
        super().__init__("The change was only a trial.")
        self.result = result


@dataclass
class _Write:
    run: Callable[[Tx], Any]
    future: asyncio.Future[Any]
    receipt_id: str = ""
    result: Any = None
    error: Exception | None = None


class Database:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.hub = Hub()
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._writer = ThreadPoolExecutor(1, "writer")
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
            self.dialect.engine.dispose()

    async def read(self, query: Callable[[Tx], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self.read_now, query)

    def read_now(self, query: Callable[[Tx], T]) -> T:
        try:
            with self.transaction(write=False) as tx:
                return query(tx)
        except Exception as error:
            raise outage(error) or error from None

    def write(self, change: Callable[[Tx], T], receipt_id: str = "") -> asyncio.Future[T]:
        """Resolves after the commit. `change` may be run again if it shared a transaction that was undone."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(change, future, receipt_id))
        if not self._writing:
            self._writing = asyncio.create_task(self._write_waiting())
        return future

    @contextlib.contextmanager
    def transaction(self, write: bool = True) -> Iterator[Tx]:
        tx = _on_stale_connection(self._begin, write)
        with tx.connection:
            yield tx
            if write:
                tx.flush()
                if tx.news:
                    self.dialect.tell_replicas(tx.connection, tx.news)
                tx.connection.commit()

    def _begin(self, write: bool) -> Tx:
        connection = self.dialect.engine.connect()
        try:
            return Tx(
                connection, (self.dialect.begin_write if write else self.dialect.begin_read)(connection)
            )
        except BaseException:
            connection.close()
            raise

    async def _write_waiting(self) -> None:
        while self._waiting:
            batch = [write for write in self._waiting[:_WRITES_PER_COMMIT] if not write.future.done()]
            del self._waiting[:_WRITES_PER_COMMIT]
            commits = await asyncio.get_running_loop().run_in_executor(self._writer, self._commit, batch)
            for news in commits:
                self.hub.publish(news)
            for write in batch:
                if write.future.done():  # its caller has left
                    continue
                if isinstance(write.error, Undo):
                    write.future.set_result(write.error.result)
                elif write.error:
                    write.future.set_exception(write.error)
                else:
                    write.future.set_result(write.result)
            for effect in (effect for news in commits for effect in news.effects):
                effect()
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
                elif isinstance(error, TaskyardError):
                    group[done].error = error
                    groups += [group[done + 1 :], group[:done]]
                else:  # a flush can fail for an earlier write's rows, so the culprit is unknown
                    groups += [[write] for write in reversed(group)]
        return commits
