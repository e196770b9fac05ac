"""Run tasks, chats and workflows under a seeded schedule of faults, and check every promise.

By default: a short run, a rolling upgrade, one with a forge, one with a graph of issues, and then one for
each promise with its guard taken out, in which its checker must object.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from taskyard.v1 import task_pb2
from tests.chaos import disks, forge, night
from tests.chaos.checkers import CHECKERS
from tests.chaos.database import find_faketime
from tests.chaos.faults import CLOCK_STEPS, DECK, FULL_DISKS, LONG_PACE, USUAL_PACE, rolling_upgrade, schedule
from tests.chaos.guards import FORGE_GUARD, GUARDS, copy_product
from tests.chaos.trial import run_trial
from tests.support.lab import prepare_to_run_alone
from tests.support.postgres import find_initdb
from tests.upgrade import releases

SHORT = {"tasks": 150, "faults": len(DECK + FULL_DISKS + CLOCK_STEPS)}
LONG = {"tasks": 20_000, "faults": 1000}
_TASKS_FOR_A_PROOF = 10
_TASKS_FOR_AN_UPGRADE = 50
_VIOLATIONS_SHOWN = 10


def _ending(attempt):
    if attempt.failure_reason:
        return task_pb2.FailureReason.Name(attempt.failure_reason).removeprefix("FAILURE_REASON_").lower()
    return task_pb2.AttemptStatus.Name(attempt.status).removeprefix("ATTEMPT_STATUS_").lower()


def _whole_deck():
    deck = list(DECK)
    for cards, is_possible, lack in (
        (FULL_DISKS, disks.can_mount(), "Full disks take root."),
        (CLOCK_STEPS, find_faketime(), "Clock steps take libfaketime."),
    ):
        if is_possible:
            deck += cards
        elif os.environ.get("CI"):
            sys.exit(lack)
        else:
            print(f"{lack} They are LEFT OUT.")
    return deck


def promises_hold(folder, seed, tasks, faults, sandbox, pace):
    chance, began = random.Random(seed), time.monotonic()
    env = copy_product(folder / "run" / "source")
    planned = schedule(chance, faults, tasks, _whole_deck(), pace)
    history = run_trial(folder / "run", chance, tasks, planned, env, sandbox, pace)
    endings = Counter(_ending(attempt) for task in history.tasks.values() for attempt in task.attempts)
    print(f"{len(history.tasks)} tasks and {faults} faults in {time.monotonic() - began:.0f} s")
    early = sum(task.end_time.seconds <= history.faults[-1].ended for task in history.tasks.values())
    print(f"{early} tasks ended before the last fault did")
    print(f"{len(history.stranded)} waited for a machine that was lost while its disk was full")
    print("Attempts:", ", ".join(f"{count} {ending}" for ending, count in endings.most_common()))
    if sandbox:
        confined = sum("/sandbox/" in run.env["HOME"] for run in history.runs)
        print(f"{confined} runs were in a sandbox")
        assert confined
    return _tell({checker.__name__: list(checker(history)) for checker in CHECKERS})


def upgrade_holds(folder, seed, release):
    """Start on a release, and replace every process with today's while the work goes on."""
    python, faults = releases.python_of(release), rolling_upgrade()
    history = run_trial(
        folder / release, random.Random(seed), _TASKS_FOR_AN_UPGRADE, faults, {}, python=python
    )
    print(f"{len(history.tasks)} tasks during a rolling upgrade from {release}")
    return _tell({checker.__name__: list(checker(history)) for checker in CHECKERS})


def _tell(verdicts):
    for name, violations in verdicts.items():
        print(f"{name}: {f'{len(violations)} VIOLATIONS' if violations else 'holds'}")
        for violation in violations[:_VIOLATIONS_SHOWN]:
            print(f"    {violation}")
    return not any(verdicts.values())


def checker_objects(folder, seed, guard):
    name = guard.checker.__name__
    env = copy_product(folder / name / "source", without=guard)
    if guard is FORGE_GUARD:
        history = forge.run_trial(folder / name, 1, [guard.fault], env)
    else:
        history = run_trial(folder / name, random.Random(seed), _TASKS_FOR_A_PROOF, [guard.fault], env)
    violation = next(guard.checker(history), None)
    print(f"Without {guard.what}, {name} {f'objects: {violation}' if violation else 'NOTICES NOTHING'}")
    return violation is not None


def forge_holds(folder, seed, rounds):
    """The second run, in which each round has three tickets and the whole of the forge's deck of faults."""
    faults = schedule(random.Random(seed), rounds * len(forge.DECK), 0, forge.DECK)
    env, began = copy_product(folder / "forge" / "source"), time.monotonic()
    outcomes = forge.run_trial(folder / "forge", 3 * rounds, faults, env)
    print(f"{len(outcomes)} tickets and {len(faults)} faults in {time.monotonic() - began:.0f} s")
    return _tell({FORGE_GUARD.checker.__name__: list(FORGE_GUARD.checker(outcomes))})


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="repeats a schedule")
    parser.add_argument("--long", action="store_true", help="{tasks} tasks, {faults} faults".format(**LONG))
    parser.add_argument("--tasks", type=int, help="how many tasks, at least")
    parser.add_argument("--faults", type=int, help="how many faults")
    parser.add_argument(
        "--sandbox", action="store_true", help="in the run, half the runtimes confine their tasks"
    )
    names = [checker.__name__ for checker in (*CHECKERS, FORGE_GUARD.checker)]
    parser.add_argument(
        "--only",
        choices=["run", "upgrade", "forge", "night", *names],
        help="one run alone, or one checker's proof",
    )
    options = parser.parse_args()
    if not find_initdb():
        sys.exit("Chaos restarts a PostgreSQL of its own; install PostgreSQL's server.")
    if options.sandbox and not shutil.which("bwrap"):
        sys.exit("--sandbox needs bubblewrap; install it.")
    size = {
        name: getattr(options, name) or count for name, count in (LONG if options.long else SHORT).items()
    }
    only = options.only or ("run" if options.long else None)
    guards = [guard for guard in (*GUARDS, FORGE_GUARD) if only in (None, guard.checker.__name__)]
    for guard in guards:
        guard.source_without()  # if a line has moved, say so before the long wait

    disks.enter_own_mount_namespace()
    prepare_to_run_alone()
    sys.stdout.reconfigure(line_buffering=True)
    folder = Path(tempfile.mkdtemp(prefix="taskyard-chaos-"))
    print(f"Seed {options.seed}. Logs are in {folder}, which is kept if anything fails.")
    passed = (
        [
            promises_hold(
                folder,
                options.seed,
                **size,
                sandbox=options.sandbox,
                pace=LONG_PACE if options.long else USUAL_PACE,
            )
        ]
        if only in (None, "run")
        else []
    )
    if only in (None, "upgrade"):
        passed += [upgrade_holds(folder, options.seed, release) for release in releases.COMMITS]
    if options.only in (None, "forge"):
        passed.append(forge_holds(folder, options.seed, rounds=10 if options.long else 1))
    if only in (None, "night"):
        passed += [_tell(night.verdicts(folder, options.seed)), night.checkers_object(folder, options.seed)]
    passed += [checker_objects(folder, options.seed, guard) for guard in guards]
    if not all(passed):
        sys.exit(f"FAILED with seed {options.seed}; the logs are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
