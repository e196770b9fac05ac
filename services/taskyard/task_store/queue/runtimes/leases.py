"""When each online runtime was last heard, and when the lease that it was promised ends.

These, and the runtime's free disk space, are columns beside its presence and no part of that record, so that
a heartbeat can write them without a turn. The row's lock decides between a heartbeat and a verdict that come
together.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, case, literal, select

from taskyard.core import times
from taskyard.internal.v1.records_pb2 import Presence
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import PRESENCES

_c = PRESENCES.c


class Lease(NamedTuple):
    """Two moments: the last heartbeat, and the latest end that any heartbeat was promised."""

    heard: int
    end: int


def of(tx: Tx, runtime_ids: Iterable[str], *, lock: bool = False) -> dict[str, Lease]:
    """The leases of those runtimes that are online. With `lock`, no heartbeat can renew them meanwhile."""
    query = select(_c.id, _c.heard, _c.lease_end).where(_c.id.in_(list(runtime_ids)), _c.heard.is_not(None))
    rows = tx[PRESENCES].rows(query.with_for_update() if lock else query)
    return {runtime_id: Lease(heard, end or 0) for runtime_id, heard, end in rows}


def lock_for_renewal(tx: Tx, runtime_ids: Iterable[str]) -> set[str]:
    """Lock the leases of those runtimes that are online, passing over any that another transaction has."""
    query = select(_c.id).where(_c.id.in_(list(runtime_ids)), _c.heard.is_not(None))
    return set(tx.connection.scalars(query.with_for_update(skip_locked=True)))


def renew(tx: Tx, presences: Iterable[Presence], free_disk: Mapping[str, int]) -> None:
    """Note that these runtimes are heard now. A lease never gets shorter, though a runtime's window may."""
    by_end = defaultdict(list)
    for presence in presences:
        by_end[tx.now + times.micros(presence.timings.offline_after)].append(presence.id)
    tx[PRESENCES].flush()
    for end, runtime_ids in by_end.items():
        later = case((_c.lease_end > end, _c.lease_end), else_=end)
        renewing = PRESENCES.table.update().where(_c.id.in_(runtime_ids))
        sizes = {key: literal(free_disk[key], BigInteger) for key in runtime_ids if key in free_disk}
        free = case(sizes, value=_c.id, else_=_c.free_disk) if sizes else _c.free_disk
        tx.connection.execute(renewing.values(heard=tx.now, lease_end=later, free_disk=free))


def free_disk(tx: Tx, runtime_ids: Iterable[str]) -> dict[str, int]:
    """The free disk space of those runtimes that have said it."""
    query = select(_c.id, _c.free_disk).where(_c.id.in_(list(runtime_ids)), _c.free_disk.is_not(None))
    return {row.id: row.free_disk for row in tx[PRESENCES].rows(query)}


def end(tx: Tx, runtime_id: str) -> None:
    """Note that a runtime has no lease any more."""
    tx[PRESENCES].clear_columns([runtime_id], ["heard", "lease_end"])
