"""A table of the legal moves between the statuses of one kind of record."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from google.protobuf.descriptor import EnumDescriptor

from taskyard.core.enums import word
from taskyard.core.errors import FailedPrecondition


@dataclass(frozen=True)
class Moves:
    noun: str
    statuses: EnumDescriptor
    table: Mapping[int, Set[int]]

    def check(self, current: int, target: int) -> None:
        if target not in self.table[current]:
            raise self.refusal(current, f"become {word(self.statuses, target)}")

    def refusal(self, current: int, action: str) -> FailedPrecondition:
        sentence = f"The {self.noun} is {word(self.statuses, current)}, so it cannot {action}."
        return FailedPrecondition(sentence, "ILLEGAL_MOVE")
