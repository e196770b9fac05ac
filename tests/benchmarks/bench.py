"""What every benchmark is given, and the arithmetic that they share."""

import asyncio
import math
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import Endpoint
from tests.support.cluster import Cluster
from tests.support.lab import open_labs
from tests.support.postgres import scratch_database

CALLERS = 20


class Bench:
    def __init__(self, server_url, scale, folder, cleanup):
        self.folder = folder
        self.server_url = server_url
        self._scale = scale
        self._cleanup = cleanup

    def scaled(self, size):
        return max(1, round(size * self._scale))

    @contextmanager
    def part(self):
        """A bench whose processes and databases are gone at the end of the block."""
        with ExitStack() as cleanup:
            yield Bench(self.server_url, self._scale, self.folder, cleanup)

    def start(self, argv):
        """Start a program that is spoken to through pipes. It is killed at the end."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self._cleanup.enter_context(psutil.Popen(argv, env={}, **pipes))
        self._cleanup.callback(process.kill)
        return process

    def database_url(self):
        """A new PostgreSQL database, or None for SQLite."""
        return self._cleanup.enter_context(scratch_database(self.server_url)) if self.server_url else None

    def cluster(self, **settings):
        """A started cluster with the product's own timings, on a new database."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return self._cleanup.enter_context(Cluster(folder, database_url=self.database_url(), **settings))

    def services(self, cluster):
        """The processes to meter, by name. PostgreSQL is among them if it runs on this machine."""
        ours = {"scheduler": cluster.scheduler, "store": cluster.store}
        return {name: psutil.Process(process.pid) for name, process in ours.items()} | self.database_process()

    def database_process(self):
        """PostgreSQL's main process, under the name `database`, if it runs on this machine."""
        if self.server_url:
            with psycopg.connect(self.server_url) as connection, suppress(psutil.NoSuchProcess):
                backend = psutil.Process(connection.info.backend_pid)
                if backend.name().startswith("post"):
                    return {"database": backend.parent()}
        return {}


@contextmanager
def open_bench(server_url, scale):
    if server_url:
        with psycopg.connect(server_url) as connection:
            for setting in ("fsync", "synchronous_commit"):
                if connection.execute(f"SHOW {setting}").fetchone() == ("off",):
                    sys.exit(f"PostgreSQL runs with {setting} off, so its commits are not durable.")
    with tempfile.TemporaryDirectory(prefix="taskyard-bench-") as folder, ExitStack() as cleanup:
        try:
            yield Bench(server_url, scale, Path(folder), cleanup)
        except Exception:
            for lab in open_labs:
                for name, log in lab.logs().items():
                    print(f"--- Log of {name}\n{log}", file=sys.stderr)
            raise


def percentile(values, rank):
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * rank / 100) - 1]


class CpuMeter:
    """Counts the CPU time of some processes, from now. The database's includes its backends."""

    def __init__(self, processes):
        self._processes = processes
        self._start = self._read()

    def seconds(self):
        return {name: total - self._start[name] for name, total in self._read().items()}

    def _read(self):
        totals = dict.fromkeys(self._processes, 0.0)
        for name, root in self._processes.items():
            whole_tree = name == "database"
            for process in [root, *root.children()] if whole_tree else [root]:
                with suppress(psutil.NoSuchProcess):
                    times = process.cpu_times()
                    totals[name] += times.user + times.system
                    totals[name] += times.children_user + times.children_system if whole_tree else 0
        return totals


class Caller:
    """A bare asynchronous client, which takes less of the machine than the SDK on threads would."""

    def __init__(self, workspace):
        self.channel = Endpoint(workspace.cluster.address).aio_channel()
        self.metadata = call_metadata(workspace.token)

    async def __aenter__(self):
        await self.channel.channel_ready()
        return self

    async def __aexit__(self, *_):
        await self.channel.close()

    async def call_all(self, method, requests):
        """Make one call for each request, from several callers at once."""
        waiting = iter(requests)

        async def call_in_turn():
            for request in waiting:
                await method(request, metadata=self.metadata)

        await asyncio.gather(*(call_in_turn() for _ in range(CALLERS)))
