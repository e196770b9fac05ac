"""The faults, their seeded schedule, and inflicting them. Each is a context in which its target suffers."""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import psutil
from tenacity import retry, retry_if_exception_type, stop_after_delay

from tests.chaos.rig import LONGEST_OUTAGE, OFFLINE_AFTER, RUNTIMES, SCHEDULERS, STORES
from tests.support.waiting import eventually

_SECONDS_PER_FAULT = 3
_SECONDS_PER_TASK = 0.27  # about what two cores manage; at a faster pace most tasks would miss the faults


@retry(retry=retry_if_exception_type(RuntimeError), stop=stop_after_delay(LONGEST_OUTAGE), reraise=True)
def _bring_back(process):
    """Try again as a supervisor would, for a store that starts while the database is down exits."""
    process.start(wait=False).wait_ready(LONGEST_OUTAGE)


@contextmanager
def kill(rig, name):
    rig.processes[name].kill()
    yield
    _bring_back(rig.processes[name])


@contextmanager
def terminate(rig, name):
    rig.processes[name].terminate()
    yield
    _bring_back(rig.processes[name])


@contextmanager
def wipe(rig, name):
    """The machine is lost with its disk, and a new one takes its place."""
    runtime = rig.processes[name]
    runtime.kill()
    yield
    runtime.wait_for_descendants()
    shutil.rmtree(runtime.data_dir)
    _bring_back(runtime)


@contextmanager
def freeze(rig, name):
    rig.processes[name].freeze()
    yield
    rig.processes[name].thaw()


@contextmanager
def reset_cables(rig, name, silent=False):
    for cable in rig.cables[name]:
        cable.cut(silent=silent)
    yield
    for cable in rig.cables[name]:
        cable.mend()


def silence_cables(rig, name):
    return reset_cables(rig, name, silent=True)


@contextmanager
def restart(rig, _database):
    rig.database.stop()
    yield
    rig.database.start()


@contextmanager
def crash(rig, _database):
    """Its background writer stops first, so the crash takes every recent commit that was not waited for."""
    [writer] = eventually(lambda: list(filter(_writes_the_log, rig.database.process.descendants())))
    writer.suspend()
    time.sleep(1.5)
    writer.kill()
    rig.database.stop(crash=True)
    yield
    rig.database.start()


def _writes_the_log(process):
    with suppress(psutil.NoSuchProcess):
        return "walwriter" in " ".join(process.cmdline())
    return False


def _one_of(names):
    return [(name,) for name in names]


# Each card is a harm and the choice of targets that it has.
DECK = [
    *(
        (harm, _one_of(names))
        for harm in (kill, terminate, freeze, reset_cables, silence_cables)
        for names in (SCHEDULERS, STORES, RUNTIMES)
    ),
    (wipe, _one_of(RUNTIMES)),
    *((harm, [("database",)]) for harm in (restart, crash)),
    (kill, [SCHEDULERS]),
    (kill, [STORES]),
]


@dataclass
class Fault:
    due: float  # seconds into the run
    harm: Callable
    targets: tuple
    seconds: float
    began: float = 0  # on the clock, once it is inflicted
    ended: float = 0  # when its targets were back

    def __str__(self):
        return f"{self.harm.__name__.replace('_', ' ')} {' and '.join(self.targets)} for {self.seconds:.1f} s"


def schedule(chance, count, tasks, deck=DECK):
    """Deal from a shuffled deck, so that a short run meets every kind. Half outlast the offline window."""
    faults, cards = [], []
    spacing = max(_SECONDS_PER_FAULT, tasks * _SECONDS_PER_TASK / count)
    for number in range(count):
        cards = cards or chance.sample(deck, len(deck))
        harm, choices = cards.pop()
        seconds = chance.choice([chance.uniform(0, 1.5), OFFLINE_AFTER + chance.uniform(-0.5, 2.5)])
        due = (number + chance.random()) * spacing
        faults.append(Fault(due, harm, chance.choice(choices), seconds))
    return faults


def diary_in(folder):
    """A function that adds a line to the folder's `faults.log`."""

    def diary(line):
        with (folder / "faults.log").open("a") as file:
            print(datetime.now(UTC).isoformat(), line, file=file)

    return diary


def inflict(rig, faults, diary):
    """Faults overlap, but those with the same target take turns."""
    turns = defaultdict(threading.Lock)

    def inflict_one(fault, locks):
        with ExitStack() as stack:
            for lock in locks:
                stack.enter_context(lock)
            fault.began = time.time()
            diary(f"begin: {fault}")
            with ExitStack() as harms:
                for name in fault.targets:
                    assert name == "database" or rig.processes[name].running, f"{name} exited by itself"
                    harms.enter_context(fault.harm(rig, name))
                time.sleep(fault.seconds)
            fault.ended = time.time()
            diary(f"end: {fault}")

    start, under_way = time.monotonic(), []
    with ThreadPoolExecutor(max_workers=4) as pool:
        for fault in faults:
            time.sleep(max(0, start + fault.due - time.monotonic()))
            under_way.append(pool.submit(inflict_one, fault, [turns[name] for name in fault.targets]))
    for future in under_way:
        future.result()
