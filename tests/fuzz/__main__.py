"""Searches for inputs that break a parser, for a bounded time. It shows each kind of failure once."""

import argparse
import random
import reprlib
import sys
import time
import traceback
from collections import Counter

from tests.fuzz import targets
from tests.fuzz.bounds import OutOfBounds

_CPU_SECONDS_AN_INPUT = 2


def search(name, first_seed, seconds, most):
    """Try one seed after another, print what is found, and return how many kinds of failure there were."""
    target, outcomes, places = targets.load(name), Counter(), set()
    end = time.process_time() + seconds
    for seed in range(first_seed, first_seed + most):
        case = target.make(random.Random(seed))
        try:
            outcomes[targets.attempt(target, case, _CPU_SECONDS_AN_INPUT)] += 1
        except (Exception, OutOfBounds) as error:
            outcomes["FAILED"] += 1
            if (place := (type(error), _place(error))) not in places:
                places.add(place)
                _show(name, seed, case, error, place[1], in_full=most == 1)
        if time.process_time() > end:
            break
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items()))
    print(f"{name}: {outcomes.total():,} inputs from seed {first_seed}: {counts}", flush=True)
    return len(places)


def _place(error):
    """The innermost line of this project's code that the error passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if ("/taskyard/" in frame.filename or "/fuzz/targets/" in frame.filename)
        and "site-packages" not in frame.filename
    ]
    return next((f"{frame.filename}:{frame.lineno}" for frame in reversed(own or frames)), "")


def _show(name, seed, case, error, place, in_full):
    print(f"{place}: {type(error).__name__}: {ascii(str(error))[:200]}")
    if in_full:
        short = reprlib.Repr()
        short.maxstring = short.maxother = 2000
        short.maxlist = short.maxtuple = 30
        print(f"The input: {short.repr(case)}")
        traceback.print_exception(error, limit=-12)
    else:
        print(f'    make fuzz ARGS="{name} --seed {seed} --inputs 1"', flush=True)


def main():
    parser = argparse.ArgumentParser("make fuzz ARGS=...", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(targets.NAMES)}; by default all")
    parser.add_argument("--seconds", type=float, default=60, help="CPU time for each target (60)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="that of the first input")
    parser.add_argument(
        "--inputs", type=int, default=10**9, help="the most to try; 1 shows a failure in full"
    )
    given = parser.parse_args()
    if unknown := set(given.targets) - set(targets.NAMES):
        parser.error(f"there is no target {unknown.pop()!r}; choose from {', '.join(targets.NAMES)}")
    found = [search(name, given.seed, given.seconds, given.inputs) for name in given.targets or targets.NAMES]
    return 1 if any(found) else 0


if __name__ == "__main__":
    sys.exit(main())
