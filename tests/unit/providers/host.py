"""A host for providers without a runtime: it starts real processes, and remembers what it is told."""

import asyncio
import os
import signal
import sys
import textwrap
from contextlib import suppress

from taskyard.runtime_agent import providers
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Usage


class Process:
    def __init__(self, process):
        self._process = process
        self._stopped = False
        self.stdin, self.stdout, self.stderr = process.stdin, process.stdout, process.stderr

    async def wait(self):
        while self._process.returncode is None:  # asyncio's own wait would also wait for the pipes
            await asyncio.sleep(0.005)
        return self._process.returncode

    async def stop(self):
        """Unlike the runtime, it misses a process that left the group."""
        if not self._stopped:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            await self.wait()
            self._stopped = True


class Host:
    def __init__(self, job):
        self.job = job
        self.entries = []
        self.sessions = []
        self.usage = Usage()
        self.started = []
        self._processes = []

    def run(self):
        async def run():
            try:
                return await providers.run(self.job, self)
            finally:
                for process in self._processes:
                    process._transport.close()  # asyncio offers no public way to close the pipes

        return asyncio.run(run())

    def texts(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]

    async def spawn(self, argv, env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=self.job.cwd, env={**self.job.env, **env}, start_new_session=True, **pipes
        )
        self.started.append(list(argv))
        self._processes.append(process)
        return Process(process)

    async def log(self, entry):
        self.entries.append(entry)

    async def pin_session(self, session_id, resumed):
        self.sessions.append((session_id, resumed))

    async def report_usage(self, usage):
        self.usage = usage

    def note_activity(self):
        pass


def make_job(folder, provider, *, prompt="Do the work.", session_id="", env=None, **agent):
    """A job with its folders under `folder`, and with no coding tool on its PATH."""
    cwd, home, scratch = (folder / name for name in ("work", "home", "scratch"))
    for path in (cwd, home, scratch):
        path.mkdir(parents=True, exist_ok=True)
    env = {"PATH": str(folder / "bin"), "HOME": str(home), "LANG": "C.UTF-8"} | (env or {})
    return providers.Job(
        Agent(provider=provider, **agent), cwd, home, env, scratch, prompt, session_id, "Go on."
    )


def program(source):
    """The command of a Python program that has `json`, `os`, `sys` and `emit(event)`."""
    prelude = "import json, os, sys\ndef emit(event): print(json.dumps(event), flush=True)\n"
    return [sys.executable, "-I", "-S", "-c", prelude + textwrap.dedent(source)]
