"""Run benchmarks, and print a line of JSON for each.

They run on SQLite, or on a scratch database of the PostgreSQL server in TASKYARD_DATABASE_URL.
"""

import argparse
import importlib
import json
import os
import pkgutil
import sys
from pathlib import Path

from tests.benchmarks.bench import open_bench
from tests.support.lab import prepare_to_run_alone

_HELPERS = {"__main__", "bench", "noop", "noop_runtime", "peer_queues"}
NAMES = [name for _, name, _ in pkgutil.iter_modules([str(Path(__file__).parent)]) if name not in _HELPERS]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all, or some of: {', '.join(NAMES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes and durations")
    options = parser.parse_args()
    names = NAMES if options.names == ["all"] else options.names or ["throughput"]
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(NAMES)}")
    server_url = os.environ.get("TASKYARD_DATABASE_URL", "")
    if server_url and not server_url.startswith("postgres"):
        parser.error("TASKYARD_DATABASE_URL must name a PostgreSQL server; unset it to measure SQLite")
    prepare_to_run_alone()

    for name in names:
        module = importlib.import_module(f"tests.benchmarks.{name}")
        print(f"{name}: {module.__doc__.splitlines()[0]}", file=sys.stderr, flush=True)
        conditions = {
            "benchmark": name,
            "database": "postgresql" if server_url else "sqlite",
            "scale": options.scale,
            "load_before": os.getloadavg()[0],
        }
        with open_bench(server_url, options.scale) as bench:
            figures = conditions | module.measure(bench)
        rounded = {key: round(v, 2) if isinstance(v, float) else v for key, v in figures.items()}
        print(json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
