"""The client and the worker of each of the other job queues. `peers.py` runs this in their environment.

The client reads one load a line, as JSON, and answers with its figures when the queue's own tables show that
all its jobs have succeeded. A job does nothing but append its number and the time to a file.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import random
import sys
import time
from pathlib import Path

import asyncpg

SLOTS = 20
_POLL_SECONDS = 0.01


class PgQueuer:
    SUCCEEDED = "SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'"

    @contextlib.asynccontextmanager
    async def client(self, url):
        import pgqueuer

        async with asyncpg.create_pool(url, max_size=SLOTS) as pool:
            queries = pgqueuer.Queries(pgqueuer.AsyncpgPoolDriver(pool))
            await queries.install()
            yield lambda numbers: queries.enqueue(
                ["noop"] * len(numbers), [b"%d" % number for number in numbers], [0] * len(numbers)
            )

    async def work(self, url, note_start):
        import pgqueuer

        queue = pgqueuer.PgQueuer(pgqueuer.AsyncpgDriver(await asyncpg.connect(url)))

        @queue.entrypoint("noop")
        async def noop(job):
            note_start(int(job.payload))

        await queue.run(max_concurrent_tasks=SLOTS)


class Procrastinate:
    SUCCEEDED = "SELECT count(*) FROM procrastinate_jobs WHERE status = 'succeeded'"

    def _opened(self, url):
        import procrastinate

        logging.getLogger("procrastinate").setLevel(logging.ERROR)  # It warns of an app made in `__main__`.
        connector = procrastinate.PsycopgConnector(conninfo=url, max_size=SLOTS)
        return procrastinate.App(connector=connector).open_async()

    @contextlib.asynccontextmanager
    async def client(self, url):
        async with self._opened(url) as app:
            await app.schema_manager.apply_schema_async()
            deferrer = app.configure_task("noop")
            yield lambda numbers: deferrer.batch_defer_async(*({"number": number} for number in numbers))

    async def work(self, url, note_start):
        async with self._opened(url) as app:

            @app.task(name="noop")
            async def noop(number):
                note_start(number)

            await app.run_worker_async(concurrency=SLOTS)


class Client:
    def __init__(self, enqueue, count_succeeded, starts):
        self._enqueue, self._count_succeeded, self._starts = enqueue, count_succeeded, starts
        self._total = 0

    async def run(self, jobs, callers, per_call=1, paced=False):
        numbers, self._total = iter(range(self._total, self._total + jobs)), self._total + jobs
        pauses, sent = random.Random(0), {}

        async def call_in_turn():
            while batch := list(itertools.islice(numbers, per_call)):
                if paced:
                    await asyncio.sleep(pauses.uniform(0.05, 0.15))
                    sent[batch[0]] = time.time()
                await self._enqueue(batch)

        began = time.monotonic()
        await asyncio.gather(*(call_in_turn() for _ in range(callers)))
        # The file is watched first, because asking the database all the time would slow the queue.
        while self._starts.read_text().count("\n") < self._total:
            await asyncio.sleep(_POLL_SECONDS)
        while await self._count_succeeded() < self._total:
            await asyncio.sleep(_POLL_SECONDS)
        seconds = time.monotonic() - began
        started = dict(map(json.loads, self._starts.read_text().splitlines()))
        return {"seconds": seconds, "latencies_ms": [(started[key] - at) * 1000 for key, at in sent.items()]}


async def main(name, role, url, starts):
    peer = {"pgqueuer": PgQueuer, "procrastinate": Procrastinate}[name]()
    if role == "worker":
        file = os.open(starts, os.O_WRONLY | os.O_APPEND)
        await peer.work(url, lambda number: os.write(file, f"[{number}, {time.time()}]\n".encode()))
        return
    async with peer.client(url) as enqueue:
        connection = await asyncpg.connect(url)
        client = Client(enqueue, lambda: connection.fetchval(peer.SUCCEEDED), Path(starts))
        print("ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await client.run(**json.loads(line))), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
