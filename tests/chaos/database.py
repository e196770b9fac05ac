"""The PostgreSQL of a chaos run: its disk can fill, its clock can step, and a standby can take its place."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from tests.chaos import disks
from tests.support.postgres import LocalPostgres
from tests.support.waiting import eventually


def find_faketime():
    """The library with which a program's clock can be set, if it is installed."""
    return next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)


class Database:
    """Use it in a `with`. `server` is the present primary."""

    def __init__(self):
        self._cleanup = ExitStack()

    def __enter__(self):
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="taskyard-postgres-")))
        folder.chmod(0o755)
        self.disk = self._cleanup.enter_context(disks.mounted(folder / "disk"))
        self._clock_file = folder / "clock"
        self.set_clock(0)
        self._env = {}
        if library := find_faketime():
            self._env = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(self._clock_file)}
            flags = (
                "FAKETIME_NO_CACHE",
                "FAKETIME_DONT_FAKE_MONOTONIC",
                "FAKETIME_DISABLE_SHM",
                "NO_FAKE_STAT",
            )
            self._env |= dict.fromkeys(flags, "1")
        self.server = self._new_server().__enter__()
        self._cleanup.callback(lambda: self.server.__exit__())
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def set_clock(self, seconds):
        """Put the server's clock this far ahead of the machine's."""
        draft = self._clock_file.with_suffix(".new")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self._clock_file)

    @contextmanager
    def failing_over(self):
        """Commits wait for a standby during the block. Then the primary crashes, and it takes over."""
        primary, standby = self.server, self._new_server(standby_of=self.server).__enter__()
        try:
            _execute(primary, "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
            eventually(lambda: _execute(primary, "SELECT sync_state FROM pg_stat_replication") == [("sync",)])
            # What was committed before the standby counted as synchronous must have reached it too.
            [(position,)] = _execute(primary, "SELECT pg_current_wal_insert_lsn()")
            eventually(
                lambda: _execute(
                    primary, f"SELECT 1 FROM pg_stat_replication WHERE flush_lsn >= '{position}'"
                )
            )
            yield
        finally:
            self.server = standby
            primary.__exit__()
        _execute(standby, "SELECT pg_promote()")

    def _new_server(self, standby_of=None):
        return LocalPostgres(parent=self.disk, env=self._env, standby_of=standby_of)


def _execute(server, *statements):
    with psycopg.connect(server.url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall()
