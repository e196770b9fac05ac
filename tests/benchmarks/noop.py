"""The benchmarks' side of `noop_runtime.py`: starting it, giving it work, and reading what it saw."""

import asyncio
import itertools
import random
import sys
import time
from pathlib import Path

from taskyard.v1 import task_pb2
from taskyard.v1.task_pb2_grpc import TaskServiceStub
from tests.support.waiting import eventually

AGENT = "noop"
UNFINISHED = [task_pb2.TASK_STATUS_QUEUED, task_pb2.TASK_STATUS_DISPATCHED, task_pb2.TASK_STATUS_RUNNING]
LONGEST_WAIT = 600
_ROOT = Path(__file__).parents[2]


class Noop:
    """No-op runtimes of 20 slots each, in one process, and an agent that may fill them."""

    def __init__(self, workspace, *args, runtimes=1):
        self.workspace = workspace
        workspace.create_agent(AGENT, provider="command", command=["true"], max_concurrent=200)
        self.process = workspace.spawn(
            "noop",
            [sys.executable, "-m", "tests.benchmarks.noop_runtime", "--runtimes", runtimes, *args],
            env={"TASKYARD_TOKEN": workspace.runtime_token},
            cwd=_ROOT,
        )
        self.process.wait_for_line("connected", LONGEST_WAIT)

    def starts(self):
        """When each task started, by ID, in that order."""
        return {task: float(moment) for task, moment in self._lines("started")}

    def beats(self):
        """How many seconds each heartbeat waited for its acknowledgement."""
        return [float(seconds) for [seconds] in self._lines("beat")]

    def streams(self):
        """For each stream that has had a heartbeat acknowledged, its runtime's name."""
        return [name for [name] in self._lines("stream")]

    def _lines(self, kind):
        assert self.process.running, self.process.log
        lines = self.process.output.split("\n")[:-1]
        return [line.split()[1:] for line in lines if line.startswith(kind)]

    def wait_for(self, count):
        """Wait until `count` tasks have started in all, and the store shows none unfinished."""
        deadline = time.monotonic() + LONGEST_WAIT
        while self.process.output.count("started") < count:
            assert self.process.running, self.process.log
            assert time.monotonic() < deadline, f"only {len(self.starts())} of {count} tasks started"
            time.sleep(0.01)
        request = task_pb2.ListTasksRequest(agent=AGENT, statuses=UNFINISHED, page_size=1)
        eventually(lambda: not self.workspace.client.tasks.ListTasks(request).tasks, timeout=LONGEST_WAIT)

    async def drain(self, caller, count, per_call=1):
        """Submit tasks as fast as they are taken, and wait until they have finished."""
        total = len(self.starts()) + count
        requests = (task_pb2.SubmitTaskRequest(agent=AGENT, prompt=f"Task {n}") for n in range(count))
        stub = TaskServiceStub(caller.channel)
        if per_call == 1:
            await caller.call_all(stub.SubmitTask, requests)
        else:
            batches = iter(lambda: list(itertools.islice(requests, per_call)), [])
            await caller.call_all(
                stub.BatchCreateTasks, (task_pb2.BatchCreateTasksRequest(requests=each) for each in batches)
            )
        self.wait_for(total)

    async def latencies(self, caller, count):
        """Milliseconds from before each call to its task's start, for tasks 50 to 150 ms apart."""
        total = len(self.starts()) + count
        submit, pauses, sent = TaskServiceStub(caller.channel).SubmitTask, random.Random(0), {}
        request = task_pb2.SubmitTaskRequest(agent=AGENT, prompt="A lone task")
        for _ in range(count):
            await asyncio.sleep(pauses.uniform(0.05, 0.15))
            moment = time.time()
            sent[(await submit(request, metadata=caller.metadata)).task.id] = moment
        self.wait_for(total)
        starts = self.starts()
        return [(starts[task] - moment) * 1000 for task, moment in sent.items()]
