"""The system under test: two schedulers, two stores, PostgreSQL, and four runtimes, all behind cables."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.cluster import SHORT_TIMINGS, Cluster
from tests.support.manual import ROOT
from tests.support.postgres import LocalPostgres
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
    database: LocalPostgres
    processes: dict  # by name
    cables: dict  # by the name of the process that dials through them


@contextmanager
def open_rig(folder, env, sandbox):
    timings = SHORT_TIMINGS | {"offline_after": f"{OFFLINE_AFTER}s"}
    with (
        LocalPostgres() as database,
        Cluster(
            folder, stores=2, schedulers=2, database_url=database.url, cabled=True, env=env, **timings
        ) as cluster,
    ):
        workspace = cluster.workspace()
        cables = {name: [workspace.cable(address) for address in cluster.addresses] for name in RUNTIMES}
        if sandbox:
            (workspace.programs / "bwrap").symlink_to(shutil.which("bwrap"))
        consent = {"require_sandbox": True, "allow_read": ROOT, "allow_write": workspace.folder / "scripts"}
        for name in RUNTIMES:
            server = ",".join(cable.address for cable in cables[name])
            settings = consent if sandbox and name in CONFINING else {}
            workspace.runtime(name, server=server, slots=SLOTS, wait=False, **settings)
        for runtime in workspace.processes:
            runtime.wait_ready()
        processes = {process.name: process for process in cluster.processes + workspace.processes}
        yield Rig(workspace, database, processes, cluster.cables | cables)
