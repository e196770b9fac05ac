"""Comparing two sequences, in a time that grows only with their length."""

from collections import Counter
from collections.abc import Sequence
from difflib import Match, SequenceMatcher
from itertools import accumulate


class BoundedMatcher(SequenceMatcher[str]):
    """Stops looking for what is alike after `effort` steps for each item, and calls the rest replaced.

    Python's own takes cubic time over sequences in which a few items recur, such as the rows of a table.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str], effort: int, autojunk: bool = True) -> None:
        super().__init__(None, old, new, autojunk)
        # With `autojunk`, it passes over the items that make up more than a hundredth of a long sequence.
        most = len(new) // 100 + 1 if autojunk and len(new) >= 200 else len(new)
        counts = Counter(new)
        self._steps_before = [0, *accumulate(1 + (counts[item] <= most) * counts[item] for item in old)]
        self._steps_left = effort * (len(old) + len(new))

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        """The longest stretch that both ranges have; an empty one once the steps are used up."""
        if self._steps_left < 0:
            return Match(alo, blo, 0)
        self._steps_left -= self._steps_before[-1 if ahi is None else ahi] - self._steps_before[alo]
        return super().find_longest_match(alo, ahi, blo, bhi)
