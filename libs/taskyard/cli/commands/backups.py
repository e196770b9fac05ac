"""`taskyard backup` and `restore`, which work on the file of a SQLite database and need no service."""

import os
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import Command, common
from taskyard.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from taskyard.rpc.home import default_database_url

_SQLITE = "sqlite:///"
_COMPANIONS = ("", "-wal", "-shm")  # A database in use is three files.

_database_option = click.option(
    "--database-url",
    envvar="TASKYARD_DATABASE_URL",
    default=default_database_url,
    metavar="sqlite:///FILE",
    help="The database; else the one in TASKYARD_HOME.",
)


@click.command(cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@_database_option
def backup(file: Path, force: bool, database_url: str) -> None:
    """Copy the SQLite database to FILE, also while Taskyard runs."""
    database = _path_in(database_url)
    if file.resolve() in (Path(f"{database.resolve()}{suffix}") for suffix in _COMPANIONS):
        raise InvalidArgument(f"{file} is the database itself; name another file.")
    if file.exists() and not force:
        raise AlreadyExists(f"{file} exists; name another file, or pass --force.")
    _checked_copy(database, file.parent).replace(file)
    _report(f"Backed up {database} to {file}.", database=str(database), file=str(file))


@click.command(cls=Command)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_database_option
def restore(file: Path, database_url: str) -> None:
    """Put the backup in FILE in place of the SQLite database, which is kept beside it.

    It refuses while a task-store has the database open.
    """
    database = _path_in(database_url)
    _refuse_if_in_use(database)
    copy = _checked_copy(file, database.parent)
    aside = f"{database}.before-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    existed = database.exists()
    for suffix in _COMPANIONS:
        if (path := Path(f"{database}{suffix}")).exists():
            path.replace(aside + suffix)
    copy.replace(database)
    sentence = f"Restored {database}." + f" What it held is kept as {aside}." * existed
    _report(sentence, database=str(database), file=str(file), kept=aside if existed else "")


def _report(sentence: str, **paths: str) -> None:
    if common("json"):
        views.print_json(paths)
    else:
        terminal.say(sentence)


def _path_in(url: str) -> Path:
    if common("server") or common("workspace"):
        raise InvalidArgument("This works on a whole database on this machine; name it with --database-url.")
    if not url.startswith(_SQLITE):
        raise InvalidArgument("This is for sqlite:///FILE; for PostgreSQL, use pg_dump and pg_restore.")
    return Path(url.removeprefix(_SQLITE))


def _checked_copy(source: Path, folder: Path) -> Path:
    """Copy one snapshot of a database to a new private file in the folder, and check that it is whole."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(prefix=".taskyard-copy-", dir=folder)
    except OSError as error:
        raise FailedPrecondition(f"Cannot write in {folder}: {error.strerror}.") from error
    os.close(descriptor)
    try:
        with (
            closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as original,
            closing(sqlite3.connect(name)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # So the copy is a single file.
            if (verdict := copy.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'workspaces'").fetchone():
                raise sqlite3.DatabaseError("it is no database of Taskyard's")
    except sqlite3.Error as error:
        Path(name).unlink()
        raise FailedPrecondition(f"Cannot copy {source} ({error}); nothing was changed.") from error
    return Path(name)


def _refuse_if_in_use(database: Path) -> None:
    """Every open connection holds a shared lock on the file, even while it is idle."""
    if not database.exists():
        return
    try:
        with closing(sqlite3.connect(database, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:  # Any other error means damage, which is what a restore is for.
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise FailedPrecondition(f"{database} is in use; stop the task-store, or `up`, first.") from error
