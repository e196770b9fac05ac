"""The system under test: two schedulers, two stores, PostgreSQL, and four runtimes, all behind cables."""

import shutil
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.chaos import disks
from tests.chaos.database import Database
from tests.support.cluster import SHORT_TIMINGS, Cluster
from tests.support.manual import ROOT
from tests.support.workspace import Workspace

OFFLINE_AFTER = 4
LONGEST_OUTAGE = 180  # overlapping faults add up, above all on a busy machine
SCHEDULERS = ("scheduler-1", "scheduler-2")
STORES = ("task_store-1", "task_store-2")
RUNTIMES = ("runtime-1", "runtime-2", "runtime-3", "runtime-4")
SLOTS = 8
CONFINING = RUNTIMES[::2]  # in a run with the sandbox, these confine every task


@dataclass
class Rig:
    workspace: Workspace
    database: Database
    processes: dict  # by name
    cables: dict  # by the name of the process that dials through them


@contextmanager
def open_rig(folder, env, sandbox, python=sys.executable):
    """`python` is that of the release on which everything starts."""
    timings = SHORT_TIMINGS | {"offline_after": f"{OFFLINE_AFTER}s"}
    with ExitStack() as stack:
        database = stack.enter_context(Database())
        own_disks = {name: stack.enter_context(disks.mounted(folder / f"{name}-disk")) for name in RUNTIMES}
        layout = {"stores": 2, "schedulers": 2, "database_url": database.server.url, "cabled": True}
        cluster = stack.enter_context(Cluster(folder, env=env, python=python, **layout, **timings))
        workspace = cluster.workspace()
        cables = {name: [workspace.cable(address) for address in cluster.addresses] for name in RUNTIMES}
        if sandbox:
            (workspace.programs / "bwrap").symlink_to(shutil.which("bwrap"))
        consent = {"require_sandbox": True, "allow_read": ROOT, "allow_write": workspace.folder / "scripts"}
        for name in RUNTIMES:
            server = ",".join(cable.address for cable in cables[name])
            settings = dict(consent) if sandbox and name in CONFINING else {}
            settings |= {"data_dir": own_disks[name] / "data", "checkpoint_delay": "300ms"}
            workspace.runtime(name, server=server, slots=SLOTS, wait=False, python=python, **settings)
        for runtime in workspace.processes:
            runtime.wait_ready()
        processes = {process.name: process for process in cluster.processes + workspace.processes}
        yield Rig(workspace, database, processes, cluster.cables | cables)
