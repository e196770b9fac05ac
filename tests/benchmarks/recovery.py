"""From SIGKILL of a runtime until its task's program runs on another, with an offline window of 2 s.

The runtimes are the real ones, and beat every 500 ms. Each round kills at another point between two beats.
"""

import time

from tests.benchmarks.bench import percentile

HEARTBEAT_SECONDS = 0.5


def measure(bench):
    workspace = bench.cluster(offline_after="2s", heartbeat_interval=f"{HEARTBEAT_SECONDS}s").workspace()
    script = workspace.agent("coder", "session()\nif attempt == 1: gate()")
    runtimes = {name: workspace.runtime(name) for name in "ab"}
    rounds, delays = bench.scaled(10), []
    for number in range(1, rounds + 1):
        task = workspace.submit()
        script.wait_at(count=number)
        victim = runtimes[workspace.task(task.id).attempts[0].runtime_name]
        time.sleep(HEARTBEAT_SECONDS * (1 + number / rounds))
        killed = time.time()
        victim.kill()
        delays.append(script.wait_for_run(2 * number).began - killed)
        assert len(workspace.finished(task.id).attempts) == 2
        victim.start()
    return {"recovery_p50_s": percentile(delays, 50), "recovery_max_s": max(delays)}
