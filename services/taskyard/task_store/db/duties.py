"""Work that the store does on records when a scheduler ticks. `api/wiring.py` lists the duties."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from sqlalchemy import ColumnElement

from taskyard.task_store.db.kinds import BY_TABLE, Kind, R
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.tables import SET_ASIDE
from taskyard.task_store.db.transaction import Tx


@dataclass(frozen=True)
class Duty(Generic[R]):
    """Something to do to each record that meets a condition. Doing it must make the condition false."""

    kind: Kind[R]
    condition: Callable[[Tx], ColumnElement[bool]]
    act: Callable[[Tx, R], object]
    limit: int = 100  # The most records in one turn, which keeps the turn short.

    def run(self, tx: Tx, record_ids: list[str]) -> None:
        """Act on those of the records that still meet the condition, in the order given."""
        tx.flush()
        due = {
            each.id: each for each in tx[self.kind].where(self.kind.c.id.in_(record_ids), self.condition(tx))
        }
        for record in (due[record_id] for record_id in record_ids if record_id in due):
            with blaming(self.kind, record.id):
                self.act(tx, record)


def timer(kind: Kind[R], act: Callable[[Tx, R], object], limit: int = 100) -> Duty[R]:
    """The duty to act on each record whose column `due` holds a moment that has come."""
    return Duty(kind, lambda tx: kind.c.due <= tx.now, act, limit)


def take_back(tx: Tx) -> None:
    """Return the records that were set aside, and can be read, to their loops. A new release may cope."""
    for note in tx[SET_ASIDE].by():
        table, _, record_id = note.id.partition("/")
        if record := tx[BY_TABLE[table]].get(record_id):
            tx[BY_TABLE[table]].save(record)
            tx[SET_ASIDE].delete(note)
