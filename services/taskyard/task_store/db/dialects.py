"""All that differs between SQLite and PostgreSQL: the writers' lock, the clock, bulk writes and wake-ups.

On both, writers take turns. That makes every rule serialisable with no thought of row locks, and
puts events in the order of their commits. Writes that arrive together share a turn and a commit.
"""

import functools
import json
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
import structlog
import tenacity
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url

from taskyard.core.errors import InvalidArgument, ResourceExhausted, TaskyardError, Unavailable
from taskyard.task_store.db.news import EVERYTHING, News

log = structlog.get_logger()

READERS = 4


class Changes(NamedTuple):
    table: Table
    rows: Sequence[dict[str, Any]]
    deleted: Sequence[str] = ()


@functools.cache
def _written_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if column is not table.autoincrement_column]


@functools.cache
def _upsert(table: Table, source: str) -> str:
    """A record replaces the one with its ID. A journal's row that is already there is passed over."""
    columns = _written_columns(table)
    replacing = ", ".join(f"{column} = excluded.{column}" for column in columns if column != "id")
    conflict = f"(id) DO UPDATE SET {replacing}" if "id" in columns else "DO NOTHING"
    return f"INSERT INTO {table.name} ({', '.join(columns)}) {source} ON CONFLICT {conflict}"


class Dialect(ABC):
    engine: Engine

    @abstractmethod
    def lock(self, connection: Connection) -> None:
        """Wait for the writers' turn. This works before there is a schema."""

    @abstractmethod
    def begin_write(self, connection: Connection) -> tuple[int, bool]:
        """Wait for it too. Returns the time, and whether this connection also had the turn before."""

    @abstractmethod
    def begin_read(self, connection: Connection) -> int:
        """Open a snapshot, and return the database's time."""

    @abstractmethod
    def write(self, connection: Connection, changes: Sequence[Changes], news: News | None) -> None:
        """Make the changes, and have the other replicas hear the news when the transaction commits."""

    @abstractmethod
    def hear_replicas(self, publish: Callable[[News], object], stop: threading.Event) -> None:
        """Pass on their news until told to stop."""


class Sqlite(Dialect):
    def __init__(self, url: URL) -> None:
        if not url.database or url.database == ":memory:":
            raise InvalidArgument("TASKYARD_DATABASE_URL: name a file, as in sqlite:////var/lib/taskyard.db.")
        path = Path(url.database)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise InvalidArgument(f"TASKYARD_DATABASE_URL: cannot make {path}: {error.strerror}.") from error
        self.engine = create_engine(
            url, pool_size=READERS + 2, connect_args={"timeout": 10}, hide_parameters=True
        )
        event.listen(self.engine, "connect", self._set_up)

    @staticmethod
    def _set_up(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # we say BEGIN ourselves
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {pragma}")

    def lock(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def begin_write(self, connection: Connection) -> tuple[int, bool]:
        self.lock(connection)
        before = connection.info.get("version")
        connection.info["version"] = connection.exec_driver_sql("PRAGMA data_version").scalar_one()
        return time.time_ns() // 1000, connection.info["version"] == before

    def begin_read(self, connection: Connection) -> int:
        connection.exec_driver_sql("BEGIN")
        return time.time_ns() // 1000

    def write(self, connection: Connection, changes: Sequence[Changes], news: News | None) -> None:
        for table, rows, deleted in changes:
            if deleted:
                connection.exec_driver_sql(
                    f"DELETE FROM {table.name} WHERE id = ?", [(key,) for key in deleted]
                )
            if rows:
                values = ", ".join(f":{column}" for column in _written_columns(table))
                connection.exec_driver_sql(_upsert(table, f"VALUES ({values})"), list(rows))

    def hear_replicas(self, publish: Callable[[News], object], stop: threading.Event) -> None:
        """There are none."""


class Postgres(Dialect):
    _CLOCK = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
    _LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'taskyard')})"
    # The subquery makes sure that the clock and the counter are read after the wait.
    _TURN = f"SELECT {_CLOCK}, nextval('turns') FROM ({_LOCK} OFFSET 0) AS waited"
    _CHANNEL = "taskyard"

    def __init__(self, url: URL) -> None:
        self._replica = uuid.uuid4().hex[:8]
        # A database that vanishes without a word must not hang us.
        patience = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
        self.engine = create_engine(url, pool_size=READERS + 2, hide_parameters=True)
        event.listen(self.engine, "connect", self._set_up)

    @staticmethod
    def _set_up(connection: Any, _record: object) -> None:
        # A replica that freezes during its turn loses it.
        connection.execute("SET idle_in_transaction_session_timeout = '10s'")
        connection.commit()

    def lock(self, connection: Connection) -> None:
        connection.exec_driver_sql(self._LOCK)

    def begin_write(self, connection: Connection) -> tuple[int, bool]:
        now, turn = connection.exec_driver_sql(self._TURN).one()
        before, connection.info["turn"] = connection.info.get("turn"), turn
        return now, before == turn - 1

    def begin_read(self, connection: Connection) -> int:
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        return int(connection.exec_driver_sql(f"SELECT {self._CLOCK}").scalar_one())

    def write(self, connection: Connection, changes: Sequence[Changes], news: News | None) -> None:
        """One statement for all tables and rows, which travel as JSON: a round trip costs more than a row."""
        steps: list[str] = []
        values: list[object] = []
        for table, rows, deleted in changes:
            if deleted:
                steps.append(f"DELETE FROM {table.name} WHERE id = ANY(%s)")
                values.append(list(deleted))
            if rows:
                source = f"json_populate_recordset(NULL::{table.name}, %s)"
                steps.append(_upsert(table, f"SELECT {', '.join(_written_columns(table))} FROM {source}"))
                values.append(json.dumps(rows, ensure_ascii=False, default=lambda data: f"\\x{data.hex()}"))
        statement = ", ".join(f"step{number} AS ({step})" for number, step in enumerate(steps))
        statement = f"WITH {statement} SELECT" if steps else "SELECT"
        if news:
            statement += f" pg_notify('{self._CHANNEL}', %s)"
            values.append(self._replica + news.encode())
        connection.exec_driver_sql(statement, tuple(values))

    def hear_replicas(self, publish: Callable[[News], object], stop: threading.Event) -> None:
        address = self.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        redialling = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(psycopg.OperationalError),
            wait=tenacity.wait_exponential(0.1, max=1),
            stop=tenacity.stop_when_event_set(stop),
            retry_error_callback=lambda _: None,
        )

        def listen() -> None:
            with psycopg.connect(address, autocommit=True) as connection:
                connection.execute(f"LISTEN {self._CHANNEL}")
                publish(News({EVERYTHING}, work=True, due_in=0))  # for all that was missed
                while not stop.is_set():
                    for notice in connection.notifies(timeout=0.5):
                        if not notice.payload.startswith(self._replica):
                            publish(News.decode(notice.payload[len(self._replica) :]))

        redialling(listen)


def connect(address: str) -> Dialect:
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    match url.get_backend_name():
        case "sqlite":
            return Sqlite(url)
        case "postgres" | "postgresql":
            return Postgres(url)
    raise InvalidArgument(
        "TASKYARD_DATABASE_URL: write it as sqlite:///FILE or postgresql://USER@HOST/DATABASE."
    )


def outage(error: BaseException) -> TaskyardError | None:
    """The error for a caller, if the database itself is what failed."""
    if not (isinstance(error, exc.OperationalError) or getattr(error, "connection_invalidated", False)):
        return None
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    if isinstance(getattr(error, "orig", None), psycopg.errors.DiskFull) or "disk is full" in cause:
        return ResourceExhausted("The database's disk is full; free some space and try again.", "DISK_FULL")
    log.warning("the database failed", cause=cause)
    return Unavailable("The task-store cannot use its database; try again soon.", "DATABASE_UNAVAILABLE")
