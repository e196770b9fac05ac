"""What changed between two versions of a file, worked out from their two patches against the same base.

Wherever the versions differ, at least one of the patches shows the base's lines with their neighbours. So no
repository is needed.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from taskyard.core.matching import BoundedMatcher
from taskyard.core.patches import Hunk, Line

_CONTEXT_LINES = 3
_STEPS_A_LINE = 500

# For each line of the base that a patch shows, the lines that stand in its place. Line 0 is the file's start.
_Edits = dict[int, list[str]]


def between(earlier: Sequence[Hunk], later: Sequence[Hunk]) -> list[Hunk]:
    """The hunks that lead from the earlier version to the later one."""
    base = {line.old_number: [line.text] for hunk in (*earlier, *later) for line in hunk.lines}
    base[0] = []
    sides = _edits(earlier), _edits(later)
    hunks: list[Hunk] = []
    old_growth = new_growth = 0  # How many lines each version has gained on the base so far.
    for run in _runs(sorted(sides[0].keys() | sides[1].keys())):
        old, new = ([text for n in run for text in side.get(n, base.get(n, []))] for side in sides)
        before, size = max(run[0] - 1, 0), sum(n > 0 for n in run)
        hunks += _compare(old, new, before + old_growth, before + new_growth)
        old_growth, new_growth = old_growth + len(old) - size, new_growth + len(new) - size
    return hunks


def _edits(hunks: Sequence[Hunk]) -> _Edits:
    edits: _Edits = {}
    for hunk in hunks:
        place = hunk.after
        for line in hunk.lines:
            place = line.old_number or place
            edits.setdefault(place, []).extend([line.text] if line.new_number else [])
    return edits


def _runs(numbers: list[int]) -> Iterator[list[int]]:
    """Split sorted numbers where one is missing."""
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        yield [number for _, number in run]


def _compare(old: list[str], new: list[str], old_before: int, new_before: int) -> Iterator[Hunk]:
    if old == new:
        return
    for group in BoundedMatcher(old, new, _STEPS_A_LINE).get_grouped_opcodes(_CONTEXT_LINES):
        hunk = Hunk(old_before + group[0][1])
        for kind, i, i_end, j, j_end in group:
            if kind == "equal":
                pairs = zip(range(i, i_end), range(j, j_end), strict=True)
                hunk.lines += [Line(old_before + a + 1, new_before + b + 1, old[a]) for a, b in pairs]
            else:
                hunk.lines += [Line(old_before + a + 1, 0, old[a]) for a in range(i, i_end)]
                hunk.lines += [Line(0, new_before + b + 1, new[b]) for b in range(j, j_end)]
        yield hunk
