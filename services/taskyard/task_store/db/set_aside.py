"""Keeps one bad record from stopping a loop over many.

A loop does its work on each record inside `blaming`. If that work fails, the transaction is undone, the
record is set aside with the cause, and the loop runs again without it.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import exc

from taskyard.core.errors import TaskyardError
from taskyard.core.text import headline
from taskyard.task_store.db.kinds import Kind


@dataclass(frozen=True)
class RecordSetAside:
    """The fact that background loops now pass over a record."""

    workspace_id: str
    noun: str
    record_id: str
    cause: str


class BadRecord(Exception):
    """The work on one record failed."""

    def __init__(self, kind: Kind[Any], record_id: str, error: Exception) -> None:
        self.kind = kind
        self.record_id = record_id
        # A driver's own error leaves out the statement, and with it what users have stored.
        detail = headline(f"{type(error).__name__}: {getattr(error, 'orig', error)}", 300)
        self.cause = (
            error.message if isinstance(error, TaskyardError) else f"Handling it failed with {detail}"
        )
        super().__init__(f"The {kind.noun} {record_id}: {self.cause}")


@contextlib.contextmanager
def blaming(kind: Kind[Any], record_id: str) -> Iterator[None]:
    """Hold this record responsible for any error in the block, except a failure of the database itself."""
    try:
        yield
    except (BadRecord, exc.OperationalError):
        raise
    except Exception as error:
        if getattr(error, "connection_invalidated", False):
            raise
        raise BadRecord(kind, record_id, error) from error
