"""A table of the legal moves between the statuses of one kind of record."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from google.protobuf.descriptor import EnumDescriptor

from taskyard.core.enums import word
from taskyard.core.errors import FailedPrecondition


@dataclass(frozen=True)
class Moves:
    """The statuses that may follow each status of one kind of record."""

    noun: str
    statuses: EnumDescriptor
    table: Mapping[int, Set[int]]

    def check(self, current: int, target: int) -> None:
        """Refuse a move that the table does not have."""
        if target not in self.table[current]:
            raise self.refusal(current, f"become {word(self.statuses, target)}")

    def refusal(self, current: int, action: str) -> FailedPrecondition:
        """The error for an action that a status does not allow. `action` completes "it cannot ..."."""
        return refusal(self.noun, self.statuses, current, action)


def refusal(noun: str, statuses: EnumDescriptor, current: int, action: str) -> FailedPrecondition:
    """The error for an action that the status of some kind of record does not allow."""
    return FailedPrecondition(
        f"The {noun} is {word(statuses, current)}, so it cannot {action}.", "ILLEGAL_MOVE"
    )
