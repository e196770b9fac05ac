"""All that differs between SQLite and PostgreSQL: locks, the clock, bulk writes and wake-ups.

On both, the writers of one workspace take turns. That makes every rule serialisable with no thought of row
locks, and puts a workspace's events in the order of their commits. PostgreSQL runs the turns of different
workspaces side by side. SQLite has one lock for all writes, so there they alternate.
"""

import threading
import time
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
import structlog
import tenacity
from psycopg import pq
from pydantic_core import to_json
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url

from taskyard.core.errors import InvalidArgument, ResourceExhausted, TaskyardError, Unavailable
from taskyard.task_store.db.news import EVERY_WORKSPACE, EVERYTHING, News

log = structlog.get_logger()

READERS = 4

_POSTGRES = ("postgres", "postgresql")
_POOLER_ERRORS = (psycopg.errors.DuplicatePreparedStatement, psycopg.errors.InvalidSqlStatementName)

_NEXT_TURN = "ON CONFLICT (workspace_id) DO UPDATE SET number = workspace_turns.number + 1"
_DISTURB_ALL = "UPDATE workspace_turns SET number = number + 1"


class Changes(NamedTuple):
    """The rows to write to one table, and the IDs of those to delete."""

    table: Table
    rows: Sequence[dict[str, Any]]
    deleted: Sequence[str] = ()


class TurnNumber(NamedTuple):
    """Counts a workspace's turns and, on PostgreSQL, those taken by stores of release 0.1.0."""

    own: int = 0
    older_release: int = 0

    def follows(self, earlier: "TurnNumber") -> bool:
        """Whether nobody has written in the workspace between that turn and this one."""
        return self == (earlier.own + 1, earlier.older_release)


def _upsert(table: Table, columns: Iterable[str], source: str) -> str:
    """A record replaces the one with its ID. A journal's row that is already there is passed over."""
    replacing = ", ".join(f"{column} = excluded.{column}" for column in columns if column != "id")
    conflict = f"(id) DO UPDATE SET {replacing}" if "id" in table.c else "DO NOTHING"
    return f"INSERT INTO {table.name} ({', '.join(columns)}) {source} ON CONFLICT {conflict}"


class Dialect(ABC):
    """One kind of database."""

    engine: Engine
    turn_writers: int  # How many turns one store holds at once.
    other_writers: int  # How many writes without a turn run beside them; with none, they alternate.

    @abstractmethod
    def why_not_up(self) -> str:
        """Why the database takes no connections yet, or "". One that is up may still refuse ours."""

    @abstractmethod
    def lock(self, connection: Connection) -> None:
        """Wait until no turn is held, and exclude them all. This works before there is a schema."""

    @abstractmethod
    def lock_names(self, connection: Connection, names: Iterable[str]) -> None:
        """Wait for the locks with these names, and hold them until the transaction ends."""

    @abstractmethod
    def begin_turn(self, connection: Connection, workspace_id: str) -> tuple[int, TurnNumber]:
        """Wait for a workspace's turn, and return the database's time and the turn's number."""

    @abstractmethod
    def begin_without_turn(self, connection: Connection) -> int:
        """Open a transaction that may write, and return the database's time."""

    @abstractmethod
    def begin_read(self, connection: Connection) -> int:
        """Open a snapshot, and return the database's time."""

    @abstractmethod
    def write(self, connection: Connection, changes: Sequence[Changes], news: News | None) -> None:
        """Make the changes, and have the other replicas hear the news when the transaction commits."""

    @abstractmethod
    def hear_replicas(self, publish: Callable[[News], object], stop: threading.Event) -> None:
        """Pass on the other replicas' news until told to stop."""


class Sqlite(Dialect):
    """A file, for one task-store."""

    turn_writers, other_writers = 1, 0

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
            url, pool_size=READERS + 2, pool_use_lifo=True, connect_args={"timeout": 10}, hide_parameters=True
        )
        event.listen(self.engine, "connect", self._set_up)

    @staticmethod
    def _set_up(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # This keeps the driver from opening transactions itself.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {pragma}")

    def lock(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def lock_names(self, connection: Connection, names: Iterable[str]) -> None:
        """A writer already excludes all others."""

    def begin_turn(self, connection: Connection, workspace_id: str) -> tuple[int, TurnNumber]:
        now = self.begin_without_turn(connection)
        if workspace_id == EVERY_WORKSPACE:
            connection.exec_driver_sql(_DISTURB_ALL)
            return now, TurnNumber()
        counting = f"INSERT INTO workspace_turns VALUES (?, 1) {_NEXT_TURN} RETURNING number"
        return now, TurnNumber(connection.exec_driver_sql(counting, (workspace_id,)).scalar_one())

    def begin_without_turn(self, connection: Connection) -> int:
        self.lock(connection)
        return time.time_ns() // 1000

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
                values = ", ".join(f":{column}" for column in rows[0])
                connection.exec_driver_sql(_upsert(table, rows[0], f"VALUES ({values})"), list(rows))

    def hear_replicas(self, publish: Callable[[News], object], stop: threading.Event) -> None:
        """There are none."""

    def why_not_up(self) -> str:
        """A file is always up."""
        return ""


def _as_json(rows: Sequence[dict[str, Any]]) -> str:
    """Write rows as PostgreSQL reads them from JSON, with bytes in hexadecimal."""
    return to_json([{**row, "body": f"\\x{row['body'].hex()}"} for row in rows]).decode()


class Postgres(Dialect):
    """A server, for any number of task-stores."""

    turn_writers, other_writers = 4, 2

    _CLOCK = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
    _ALL_TURNS = int.from_bytes(b"taskyard")
    # The lock on the workspace's row is its turn. What the statement returns is read after the wait.
    _TURN = (
        f"INSERT INTO workspace_turns SELECT %s, 1 FROM pg_advisory_xact_lock_shared({_ALL_TURNS}) "
        f"{_NEXT_TURN} RETURNING {_CLOCK}, number, (SELECT last_value + is_called::int FROM turns)"
    )
    _CHANNEL = "taskyard"
    # The time-out makes a replica that freezes during its turn lose it. JIT is off, because with a long
    # queue PostgreSQL would spend up to 200 ms on compiling each of dispatch's quick queries.
    _SETTINGS = (
        "SELECT set_config('idle_in_transaction_session_timeout', '10s', {local}), "
        "set_config('jit', 'off', {local})"
    )

    def __init__(self, url: URL, direct: URL | None = None) -> None:
        """With `direct`, the `url` leads to a pooler that lends a session for one transaction at a time."""
        self._replica = uuid.uuid4().hex[:8]
        # A database that vanishes without a word must not hang us.
        patience = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
        direct_url = (direct or url).set(drivername="postgresql", query={**patience, **(direct or url).query})
        self._address = direct_url.render_as_string(hide_password=False)
        pool_size = READERS + self.turn_writers + self.other_writers + 1
        self.engine = create_engine(url, pool_size=pool_size, pool_use_lifo=True, hide_parameters=True)
        event.listen(self.engine, "connect", self._set_up_pooled if direct else self._set_up)
        if direct:
            event.listen(self.engine, "begin", self._set_up_transaction)

    def _set_up(self, connection: Any, _record: object) -> None:
        connection.execute(self._SETTINGS.format(local="false"))
        connection.commit()

    def _set_up_pooled(self, connection: Any, _record: object) -> None:
        connection.prepare_threshold = None  # A prepared statement would stay behind in another's session.

    def _set_up_transaction(self, connection: Connection) -> None:
        connection.exec_driver_sql(self._SETTINGS.format(local="true"))

    def lock(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({self._ALL_TURNS})")

    def lock_names(self, connection: Connection, names: Iterable[str]) -> None:
        # Everyone locks in the same order, so no two wait for each other.
        keys = sorted({zlib.crc32(name.encode()) for name in names})
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(key) FROM unnest(%s::bigint[]) key", (keys,))

    def begin_turn(self, connection: Connection, workspace_id: str) -> tuple[int, TurnNumber]:
        if workspace_id == EVERY_WORKSPACE:
            self.lock(connection)
            connection.exec_driver_sql(_DISTURB_ALL)
            return self.begin_without_turn(connection), TurnNumber()
        now, *counts = connection.exec_driver_sql(self._TURN, (workspace_id,)).one()
        return now, TurnNumber(*counts)

    def begin_without_turn(self, connection: Connection) -> int:
        return int(connection.exec_driver_sql(f"SELECT {self._CLOCK}").scalar_one())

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
            if ordered_by := table.info.get("ordered_by"):
                self.lock_names(connection, {row[ordered_by] for row in rows})
            if rows:
                source = f"json_populate_recordset(NULL::{table.name}, %s)"
                steps.append(_upsert(table, rows[0], f"SELECT {', '.join(rows[0])} FROM {source}"))
                values.append(_as_json(rows))
        statement = ", ".join(f"step{number} AS ({step})" for number, step in enumerate(steps))
        statement = f"WITH {statement} SELECT" if steps else "SELECT"
        if news:
            statement += f" pg_notify('{self._CHANNEL}', %s)"
            values.append(self._replica + news.encode())
        connection.exec_driver_sql(statement, tuple(values))

    def why_not_up(self) -> str:
        """Try to connect, and tell a server that is absent or starting from one that refuses us."""
        try:
            psycopg.connect(self._address).close()
        except psycopg.Error as error:
            # A ping blocks every thread until it is answered, so none is sent after a time-out.
            silent = isinstance(error, psycopg.errors.ConnectionTimeout)
            if silent or pq.PGconn.ping(self._address.encode()) in (pq.Ping.NO_RESPONSE, pq.Ping.REJECT):
                return str(error).partition("\n")[0]
        return ""

    def hear_replicas(self, publish: Callable[[News], object], stop: threading.Event) -> None:
        redialling = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(psycopg.OperationalError),
            wait=tenacity.wait_exponential(0.1, max=1),
            stop=tenacity.stop_when_event_set(stop),
            retry_error_callback=lambda _: None,
        )

        def listen() -> None:
            with psycopg.connect(self._address, autocommit=True) as connection:
                connection.execute(f"LISTEN {self._CHANNEL}")
                # Anything may have happened while nobody listened.
                publish(News({EVERYTHING}, work_in=EVERY_WORKSPACE, due_in=0))
                while not stop.is_set():
                    for notice in connection.notifies(timeout=0.5):
                        if not notice.payload.startswith(self._replica):
                            publish(News.decode(notice.payload[len(self._replica) :]))

        redialling(listen)


def _parsed(address: str) -> URL:
    try:
        return make_url(address)
    except (exc.ArgumentError, ValueError):
        return URL.create("unknown")


def connect(address: str, direct_address: str = "") -> Dialect:
    """The dialect for a database's URL. No connection is made until one is needed."""
    url, direct = _parsed(address), _parsed(direct_address) if direct_address else None
    if direct and not all(each.get_backend_name() in _POSTGRES for each in (url, direct)):
        raise InvalidArgument("TASKYARD_DIRECT_DATABASE_URL: it and the database's URL must name PostgreSQL.")
    if url.get_backend_name() == "sqlite":
        return Sqlite(url)
    if url.get_backend_name() in _POSTGRES:
        return Postgres(url, direct)
    raise InvalidArgument(
        "TASKYARD_DATABASE_URL: write it as sqlite:///FILE or postgresql://USER@HOST/DATABASE."
    )


def outage(error: BaseException) -> TaskyardError | None:
    """The error for a caller, if the database itself is what failed."""
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    if isinstance(getattr(error, "orig", None), _POOLER_ERRORS):
        cause += "; behind a pooler in transaction mode, set TASKYARD_DIRECT_DATABASE_URL"
    elif not (isinstance(error, exc.OperationalError) or getattr(error, "connection_invalidated", False)):
        return None
    if isinstance(getattr(error, "orig", None), psycopg.errors.DiskFull) or "disk is full" in cause:
        return ResourceExhausted("The database's disk is full; free some space and try again.", "DISK_FULL")
    log.warning("the database failed", cause=cause)
    return Unavailable("The task-store cannot use its database; try again soon.", "DATABASE_UNAVAILABLE")
