"""Records that name other records. Deleting one leaves those names as they are."""

from collections.abc import Iterable, Mapping
from typing import Any

from taskyard.core import references
from taskyard.task_store.calls import lookup
from taskyard.task_store.db.kinds import Kind
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.workflow_pb2 import Workflow


class Referrers:
    """An extension that knows which records name an agent, a repository or a workflow."""

    def naming(self, tx: Tx, workspace_id: str, noun: str, name: str) -> list[str]:
        """The records that name this one, each written like `workflow release`."""
        raise NotImplementedError


def used_by(tx: Tx, workspace_id: str, noun: str, name: str) -> list[str]:
    """All that would miss this record if it were deleted."""
    return [user for each in tx.extensions(Referrers) for user in each.naming(tx, workspace_id, noun, name)]


def show_missing(tx: Tx, records: Iterable[Workflow | Autopilot], kinds: Iterable[Kind[Any]]) -> None:
    """Fill in `missing` on the records of an answer. They may name records of these kinds."""
    by_noun: Mapping[str, Kind[Any]] = {kind.noun: kind for kind in kinds}
    for record in records:
        record.missing[:] = [
            f"{noun} {name}"
            for noun, name in references.named_by(record)
            if not lookup.by_name(tx[by_noun[noun]], record.workspace_id, name)
        ]
