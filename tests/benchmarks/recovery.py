"""From SIGKILL of a runtime's process until its task's program runs on another, at the default settings.

The runtimes are the real ones. A second series kills the guard too, as a failing machine would, with an
offline window of 2 s and a heartbeat every 500 ms. Each round kills at another point between two beats.
"""

import time

from tests.benchmarks.bench import percentile
from tests.support.processes import Process

HEARTBEAT_SECONDS = 0.5


def measure(bench):
    short_window = bench.cluster(offline_after="2s", heartbeat_interval=f"{HEARTBEAT_SECONDS}s")
    series = {"process": (bench.cluster(), Process.kill), "machine": (short_window, Process.lose_power)}
    figures = {}
    for name, (cluster, harm) in series.items():
        delays = _delays(cluster.workspace(), harm, bench.scaled(10))
        figures |= {f"{name}_p50_s": percentile(delays, 50), f"{name}_max_s": max(delays)}
    return figures


def _delays(workspace, harm, rounds):
    script = workspace.agent("coder", "session()\nif attempt == 1: gate()")
    runtimes = {name: workspace.runtime(name) for name in "ab"}
    delays = []
    for number in range(1, rounds + 1):
        task = workspace.submit()
        script.wait_at(count=number)
        victim = runtimes[workspace.task(task.id).attempts[0].runtime_name]
        time.sleep(HEARTBEAT_SECONDS * (1 + number / rounds))
        killed = time.time()
        harm(victim)
        delays.append(script.wait_for_run(2 * number).began - killed)
        assert len(workspace.finished(task.id).attempts) == 2
        victim.start()
    workspace.close()
    return delays
