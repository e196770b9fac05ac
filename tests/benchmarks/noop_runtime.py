"""Runtimes that speak the real stream and run no tool. Each attempt completes at once, or first logs lines.

They print what they see: `started TASK_ID TIME`, `stream NAME` for each stream that works, and `beat SECONDS`
for how long each acknowledgement took. Without `--redial`, a broken stream ends the process, so that no
benchmark can overlook one.
"""

import argparse
import asyncio
import gc
import itertools
import os
import random
import time

import grpc

from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import Endpoint, release_calls
from taskyard.rpc.concurrency import first_to_end
from taskyard.v1 import log_pb2, runtime_pb2
from taskyard.v1 import runtime_stream_pb2 as stream_pb2
from taskyard.v1.runtime_stream_pb2_grpc import RuntimeStreamServiceStub

FLUSH_SECONDS = 0.1
PATIENCE, LONGEST_BACKOFF = 25, 2  # These seconds are a real runtime's, at the default settings.
COMPLETED = stream_pb2.Finished(outcome=stream_pb2.OUTCOME_COMPLETED)


def tell(*words):
    os.write(1, f"{' '.join(map(str, words))}\n".encode())


class NoopRuntime:
    def __init__(self, number, options):
        self.name = f"noop-{os.getpid()}-{number:06}"
        self.options = options
        self.held = {}  # each attempt, with the sequence of its last report once that is known
        self.loggers = {}  # for each attempt that still logs, its source of reports
        self.beats = {}
        self.reports = []
        self.heartbeat_due = False
        self.is_working, self.failures = False, 0  # Failures are the dials since a stream last worked.
        self.wake = asyncio.Event()
        self.connected = asyncio.Event()

    async def run(self):
        while True:
            try:
                async with Endpoint(os.environ["TASKYARD_SERVER"]).aio_channel() as channel:
                    await self.converse(channel)
            except (grpc.RpcError, ConnectionError, TimeoutError, asyncio.InvalidStateError) as error:
                if not self.options.redial:
                    raise
                release_calls(error)
            self.stream, self.is_working = None, False
            self.failures += 1
            await asyncio.sleep(random.uniform(0, min(0.05 * 2 ** (self.failures - 1), LONGEST_BACKOFF)))

    async def converse(self, channel):
        metadata = call_metadata(os.environ["TASKYARD_TOKEN"])
        self.stream = RuntimeStreamServiceStub(channel).Attach(metadata=metadata)
        provider = {"name": "command", "state": runtime_pb2.PROVIDER_STATE_READY}
        hello = {
            "runtime_id": self.name,
            "name": self.name,
            "providers": [provider],
            "capabilities": ["files"],
        }
        async with asyncio.timeout(PATIENCE):
            await self.stream.write(stream_pb2.AttachRequest(hello=hello))
            interval = (await self.read()).welcome.heartbeat_interval.ToTimedelta().total_seconds()
        duties = [self.receive(), self.send(), self.keep_beating(interval)]
        await first_to_end(*duties, *([self.keep_logging()] if self.options.lines else []))

    async def read(self):
        async with asyncio.timeout(PATIENCE):
            if message := await self.stream.read():
                return message
        raise ConnectionError(f"The stream of {self.name} ended.")

    async def receive(self):
        while True:
            message = await self.read()
            match message.WhichOneof("message"):
                case "assignments":
                    for assignment in message.assignments.assignments:
                        self.start(assignment.attempt)
                case "report_acks":
                    for ack in message.report_acks.acks:
                        key = ack.attempt.task_id, ack.attempt.number
                        if self.held.get(key) == ack.sequence:
                            del self.held[key]
                case "heartbeat_ack":
                    tell("beat", time.monotonic() - self.beats.pop(message.heartbeat_ack.sequence))
                    if not self.is_working:
                        tell("stream", self.name)
                        self.is_working, self.failures = True, 0
                    self.connected.set()

    def start(self, attempt):
        key = attempt.task_id, attempt.number
        if key in self.held:
            return
        tell("started", attempt.task_id, time.time())
        self.held[key] = None
        self.reports.append(stream_pb2.Report(attempt=attempt, sequence=1, started={}))
        if self.options.lines:
            self.loggers[key] = self.log(attempt, time.time())
        else:
            self.finish(attempt, 2)
        self.wake.set()

    def finish(self, attempt, sequence):
        self.held[attempt.task_id, attempt.number] = sequence
        self.reports.append(stream_pb2.Report(attempt=attempt, sequence=sequence, finished=COMPLETED))

    def log(self, attempt, began):
        """At each step, report the lines that have fallen due. A line has its number and its due time."""
        written, rate = 0, self.options.rate
        for sequence in itertools.count(2):
            if written == self.options.lines:
                self.finish(attempt, sequence)
                return
            due = min(self.options.lines, int((time.time() - began) * rate) + 1)
            report = stream_pb2.Report(attempt=attempt, sequence=sequence, log={})
            for line in range(written, due):
                text = f"{line} {began + line / rate} ".ljust(80, ".")
                report.log.entries.add(kind=log_pb2.LOG_KIND_TEXT, text=text)
            self.reports.append(report)
            written = due
            yield True

    async def keep_logging(self):
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            self.loggers = {key: logger for key, logger in self.loggers.items() if next(logger, False)}
            self.wake.set()

    async def keep_beating(self, interval):
        pause = random.Random(self.name).uniform(0, interval)  # machines do not beat in step
        while True:
            self.heartbeat_due = True
            self.wake.set()
            await asyncio.sleep(pause)
            pause = interval

    async def send(self):
        sequences = itertools.count(1)
        while await self.wake.wait():
            self.wake.clear()
            if self.heartbeat_due:
                self.heartbeat_due = False
                held = [{"attempt": {"task_id": task, "number": number}} for task, number in self.held]
                heartbeat = stream_pb2.Heartbeat(sequence=next(sequences), held=held, free_disk_bytes=2**36)
                self.beats[heartbeat.sequence] = time.monotonic()
                await self.stream.write(stream_pb2.AttachRequest(heartbeat=heartbeat))
            if self.reports:
                reports, self.reports = self.reports, []
                await self.stream.write(stream_pb2.AttachRequest(reports={"reports": reports}))


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtimes", type=int, default=1)
    parser.add_argument("--lines", type=int, default=0, help="how many lines each attempt logs")
    parser.add_argument("--rate", type=float, help="lines a second")
    parser.add_argument("--redial", action="store_true", help="dial again when a stream breaks")
    options = parser.parse_args()
    gc.disable()  # With thousands of runtimes in one process, collections would take most of its time.
    runtimes = [NoopRuntime(number, options) for number in range(options.runtimes)]
    async with asyncio.TaskGroup() as group:
        for runtime in runtimes:
            group.create_task(runtime.run())
        for runtime in runtimes:
            await runtime.connected.wait()
        tell("connected")


if __name__ == "__main__":
    asyncio.run(main())
