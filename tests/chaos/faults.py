"""The faults, their seeded schedule, and inflicting them. Each is a context in which its target suffers."""

import shutil
import sys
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

from tests.chaos import disks
from tests.chaos.rig import LONGEST_OUTAGE, OFFLINE_AFTER, RUNTIMES, SCHEDULERS, STORES
from tests.support.waiting import eventually

# A step of the clock that is longer than a margin, and shorter than a stall that would end a witness anyway.
CLOCK_STEP = 2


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
def kill_and_hide(rig, scheduler):
    """Once it is back, runtimes cannot reach it for a moment, so that its first tick comes before them."""
    cables = [rig.cables[runtime][SCHEDULERS.index(scheduler)] for runtime in RUNTIMES]
    with kill(rig, scheduler):
        for cable in cables:
            cable.cut()
        yield
    time.sleep(OFFLINE_AFTER / 4)
    for cable in cables:
        cable.mend()


@contextmanager
def cut_power(rig, name):
    """Unlike after a kill, the runtime's guard cannot report its death."""
    rig.processes[name].lose_power()
    yield
    _bring_back(rig.processes[name])


@contextmanager
def upgrade(rig, name):
    """It stops in order, and starts again on today's code."""
    with terminate(rig, name):
        rig.processes[name].argv[0] = sys.executable
        rig.processes[name].log_file.write_bytes(b"")  # What a release has logged cannot be mended.
        yield


@contextmanager
def terminate(rig, name):
    rig.processes[name].terminate()
    yield
    _bring_back(rig.processes[name])


@contextmanager
def wipe(rig, name):
    """The machine is lost with its disk, and a new one takes its place."""
    runtime = rig.processes[name]
    runtime.lose_power()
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
    rig.database.server.stop()
    yield
    rig.database.server.start()


@contextmanager
def crash(rig, _database):
    """Its background writer stops first, so the crash takes every recent commit that was not waited for."""
    [writer] = eventually(lambda: list(filter(_writes_the_log, rig.database.server.process.descendants())))
    writer.suspend()
    time.sleep(1.5)
    writer.kill()
    rig.database.server.stop(crash=True)
    yield
    rig.database.server.start()


@contextmanager
def fill_disk(rig, name):
    if name != "database":
        with disks.full(rig.processes[name].data_dir.parent):
            yield
        return
    with disks.full(rig.database.disk):
        yield
    # PostgreSQL gives up if it has no room to recover in, so it is started again as a supervisor would.
    rig.database.server.stop()
    rig.database.server.start()


@contextmanager
def slow_down(rig, _database):
    """Every statement takes a tenth of a second longer."""
    cables = [cable for store in STORES for cable in rig.cables[store]]
    for cable in cables:
        cable.delay = 0.05
    yield
    for cable in cables:
        cable.delay = 0


@contextmanager
def fail_over(rig, _database):
    with rig.database.failing_over():
        yield
    for store in STORES:
        rig.cables[store][0].target = rig.database.server.address


@contextmanager
def step_clock_ahead(rig, _database, seconds=CLOCK_STEP):
    """The step is taken back at the end. No other clock than the database's decides anything."""
    rig.database.set_clock(seconds)
    yield
    rig.database.set_clock(0)


def step_clock_back(rig, database):
    return step_clock_ahead(rig, database, -CLOCK_STEP)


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
    *((harm, _one_of(RUNTIMES)) for harm in (wipe, cut_power)),
    *((harm, [("database",)]) for harm in (restart, crash, slow_down, fail_over)),
    (kill, [SCHEDULERS]),
    (kill, [STORES]),
]
FULL_DISKS = [(fill_disk, _one_of(RUNTIMES)), (fill_disk, [("database",)])]
CLOCK_STEPS = [(harm, [("database",)]) for harm in (step_clock_ahead, step_clock_back)]


@dataclass(frozen=True)
class Pace:
    """About what two cores manage. At a faster pace, most tasks would miss the faults."""

    seconds_per_fault: float
    seconds_per_task: float
    share_without_files: float = 0  # of the jobs; with no git to run, they cost a fraction


USUAL_PACE = Pace(3, 0.27)
LONG_PACE = Pace(2, 0.1, share_without_files=0.9)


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


def schedule(chance, count, tasks, deck=DECK, pace=USUAL_PACE):
    """Deal from a shuffled deck, so that a short run meets every kind. Half outlast the offline window."""
    faults, cards = [], []
    spacing = max(pace.seconds_per_fault, tasks * pace.seconds_per_task / count)
    for number in range(count):
        cards = cards or chance.sample(deck, len(deck))
        harm, choices = cards.pop()
        seconds = chance.choice([chance.uniform(0, 1.5), OFFLINE_AFTER + chance.uniform(-0.5, 2.5)])
        due = (number + chance.random()) * spacing
        faults.append(Fault(due, harm, chance.choice(choices), seconds))
    return faults


def rolling_upgrade():
    """One process after another, in the order that the manual gives."""
    names = (*STORES, *SCHEDULERS, *RUNTIMES)
    return [Fault(3 * number, upgrade, (name,), 0) for number, name in enumerate(names, 1)]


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
            if any(future.done() and future.exception() for future in under_way):
                pool.shutdown(cancel_futures=True)  # A long run must not go on without one of its services.
                break
            under_way.append(pool.submit(inflict_one, fault, [turns[name] for name in fault.targets]))
    for future in under_way:
        future.result()
