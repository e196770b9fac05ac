"""When each online runtime was last heard, and when the lease that it was promised ends.

These, and the runtime's free disk space, are columns beside its presence and no part of that record, so that
a heartbeat can write them without a turn. The row's lock decides between a heartbeat and a verdict that come
together.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, case, func, select

from taskyard.core import times
from taskyard.internal.v1.records_pb2 import Presence
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import PRESENCES

_c = PRESENCES.c
_end = bindparam("end", type_=BigInteger)
_RENEW = (
    PRESENCES.table.update()
    .where(_c.id == bindparam("runtime"))
    .values(
        heard=bindparam("now"),
        lease_end=case((_c.lease_end > _end, _c.lease_end), else_=_end),
        free_disk=func.coalesce(bindparam("free", type_=BigInteger), _c.free_disk),
    )
)


class _Renewal(NamedTuple):
    runtime_id: str
    end: int
    free_disk: int | None


class Lease(NamedTuple):
    """Two moments: the last heartbeat, and the latest end that any heartbeat was promised."""

    heard: int
    end: int


def of(tx: Tx, runtime_ids: Iterable[str], *, lock: bool = False) -> dict[str, Lease]:
    """The leases of those runtimes that are online. With `lock`, no heartbeat can renew them meanwhile."""
    tx.write_gathered()
    query = select(_c.id, _c.heard, _c.lease_end).where(_c.id.in_(list(runtime_ids)), _c.heard.is_not(None))
    rows = tx[PRESENCES].rows(query.with_for_update() if lock else query)
    return {runtime_id: Lease(heard, end or 0) for runtime_id, heard, end in rows}


def lock_for_renewal(tx: Tx, runtime_ids: Iterable[str]) -> set[str]:
    """Lock the leases of those runtimes that are online, passing over any that another transaction has."""
    query = select(_c.id).where(_c.id.in_(list(runtime_ids)), _c.heard.is_not(None))
    return set(tx.connection.scalars(query.with_for_update(skip_locked=True)))


def renew(tx: Tx, presences: Iterable[Presence], free_disk: Mapping[str, int]) -> None:
    """Note that these runtimes are heard now. A lease never gets shorter, though a runtime's window may."""
    for each in presences:
        renewal = _Renewal(each.id, tx.now + times.micros(each.timings.offline_after), free_disk.get(each.id))
        tx.write_together(_write, renewal)


def _write(tx: Tx, renewals: list[_Renewal]) -> None:
    """Write all of a transaction's renewals. After a scheduler's restart, there are hundreds in each."""
    tx[PRESENCES].flush()
    values = [
        {"runtime": each.runtime_id, "now": tx.now, "end": each.end, "free": each.free_disk}
        for each in renewals
    ]
    tx.connection.execute(_RENEW, values)


def free_disk(tx: Tx, runtime_ids: Iterable[str]) -> dict[str, int]:
    """The free disk space of those runtimes that have said it."""
    tx.write_gathered()
    query = select(_c.id, _c.free_disk).where(_c.id.in_(list(runtime_ids)), _c.free_disk.is_not(None))
    return {row.id: row.free_disk for row in tx[PRESENCES].rows(query)}


def end(tx: Tx, runtime_id: str) -> None:
    """Note that a runtime has no lease any more."""
    tx.write_gathered()
    tx[PRESENCES].clear_columns([runtime_id], ["heard", "lease_end"])
