"""For each promise, one line of the product that guards it, and a fault that the line is there for."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.chaos import checkers, forge
from tests.chaos.faults import Fault, crash, cut_power, kill, kill_and_hide, silence_cables, wipe
from tests.chaos.rig import OFFLINE_AFTER, RUNTIMES, SCHEDULERS

_CHECKOUT = Path(__file__).parents[2]
_ROOTS = ("libs", "services")


@dataclass(frozen=True)
class Safeguard:
    checker: Callable
    what: str
    file: str
    code: str
    replacement: str
    fault: Fault

    def source_without(self):
        source = (_CHECKOUT / self.file).read_text()
        if (count := source.count(self.code)) != 1:
            sys.exit(f"`{self.code}` is in {self.file} {count} times, not once; mend tests/chaos/guards.py.")
        return source.replace(self.code, self.replacement)


def copy_product(folder, without=None):
    """Return the variables that select the copy. With one, editing the checkout does not disturb a run."""
    for root in _ROOTS:
        shutil.copytree(_CHECKOUT / root, folder / root)
    if without:
        (folder / without.file).write_text(without.source_without())
    return {"PYTHONPATH": os.pathsep.join(str(folder / root) for root in _ROOTS)}


GUARDS = [
    Safeguard(
        checkers.nothing_accepted_is_lost,
        "durable commits",
        "services/taskyard/task_store/db/transaction.py",
        "self.connection.commit()",
        "self.connection.exec_driver_sql('SET LOCAL synchronous_commit = off'); self.connection.commit()",
        Fault(1, crash, ("database",), 0),
    ),
    Safeguard(
        checkers.one_owner,
        "the freeze at the end of a lease",
        "services/taskyard/runtime_agent/guard/keeper.py",
        "self._descendants.freeze()",
        "pass",
        Fault(0, silence_cables, RUNTIMES[:1], OFFLINE_AFTER + 8),
    ),
    Safeguard(
        checkers.work_follows_the_task,
        "checkpoints in assignments",
        "services/taskyard/task_store/queue/dispatch/assignments.py",
        "checkpoints.best_of_line(tx, line.id)",
        "[]",
        Fault(0, wipe, RUNTIMES[:1], 0),
    ),
    Safeguard(
        checkers.our_restarts_cost_nothing,
        "the wait for a witness",
        "services/taskyard/scheduler/verdicts.py",
        "max(due, self._witness_since + window)",
        "due",
        Fault(0, kill_and_hide, SCHEDULERS, OFFLINE_AFTER + 1),
    ),
    Safeguard(
        checkers.every_wait_and_failure_names_its_cause,
        "the sentence on an ended attempt",
        "services/taskyard/task_store/queue/tasks/lifecycle.py",
        "shorten(why, limits.FAILURE_MESSAGE_BYTES)",
        "''",
        Fault(0, cut_power, RUNTIMES[:1], 0),
    ),
]

FORGE_GUARD = Safeguard(
    forge.the_forge_gets_one_of_each,
    "the look for the status comment before it is written",
    "services/taskyard/connector/forges/intake.py",
    "text.mark_of(post.body) == wording.STATUS_MARK",
    "False",
    Fault(0, kill, forge.CONNECTORS, 0),
)
