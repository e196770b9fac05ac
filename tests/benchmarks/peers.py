"""Taskyard in turn with PgQueuer and Procrastinate, on the same PostgreSQL server.

Each gets the load of `throughput`: one worker with 20 slots, 2,000 no-op jobs from 20 callers, one a call,
then 100 lone jobs. Taskyard and PgQueuer also get 2,000 jobs in batches of 100. The peers run at their
default settings, in a virtual environment of their own in `.cache/peers`, which the first run makes.
Figures are medians of three rounds, and each ratio is the median of the rounds' ratios.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from tests.benchmarks import throughput
from tests.benchmarks.bench import CALLERS, CpuMeter, percentile

_PACKAGES = ["pgqueuer==1.6.0", "asyncpg==0.32.0", "procrastinate==3.10.0", "psycopg[binary,pool]==3.3.11"]
_ENVIRONMENT = Path(__file__).parents[2] / ".cache" / "peers"
_PROGRAM = Path(__file__).with_name("peer_queues.py")
_RATIOS = {
    "rate_against_pgqueuer": ("taskyard_tasks_per_s", "pgqueuer_tasks_per_s"),
    "batched_rate_against_pgqueuer": ("taskyard_batched_tasks_per_s", "pgqueuer_tasks_per_s"),
    "p50_against_procrastinate": ("taskyard_p50_ms", "procrastinate_p50_ms"),
}


def measure(bench):
    if not bench.server_url:
        sys.exit("The peers need PostgreSQL; name a server in TASKYARD_DATABASE_URL.")
    python = _install()
    rounds = [_one_round(bench, python) for _ in range(bench.scaled(3))]
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def _install():
    python = _ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *_PACKAGES], check=True, stdout=sys.stderr)
    return python


def _one_round(bench, python):
    figures = {}
    for name in ("taskyard", "pgqueuer", "procrastinate"):
        with bench.part() as part:
            found = throughput.measure(part) if name == "taskyard" else _measure_peer(part, python, name)
        figures |= {f"{name}_{key}": value for key, value in found.items()}
    return figures | {name: figures[ours] / figures[theirs] for name, (ours, theirs) in _RATIOS.items()}


def _measure_peer(bench, python, name):
    """Have the peer's client give its worker each load in turn, and meter both and the database."""
    many, url = bench.scaled(throughput.MANY), bench.database_url()
    starts = bench.folder / f"{name}-starts"
    starts.write_text("")
    client = bench.start([python, _PROGRAM, name, "client", url, starts])
    assert client.stdout.readline() == "ready\n"  # The client has made the tables.
    worker = bench.start([python, _PROGRAM, name, "worker", url, starts])

    def run(**load):
        print(json.dumps(load), file=client.stdin, flush=True)
        return json.loads(client.stdout.readline())

    run(jobs=throughput.WARM_UP, callers=CALLERS)
    meter = CpuMeter({"client": client, "worker": worker, **bench.database_process()})
    figures = {"tasks_per_s": many / run(jobs=many, callers=CALLERS)["seconds"]}
    figures["cpu_ms_per_task"] = sum(meter.seconds().values()) * 1000 / many
    latencies = run(jobs=bench.scaled(throughput.FEW), callers=1, paced=True)["latencies_ms"]
    figures |= {"p50_ms": percentile(latencies, 50), "p99_ms": percentile(latencies, 99)}
    if name == "pgqueuer":
        batched = run(jobs=many, callers=CALLERS, per_call=throughput.PER_BATCH)
        figures["batched_tasks_per_s"] = many / batched["seconds"]
    return figures
