"""How much work a machine's loss would take with it, and what the checkpoints cost, at the default settings.

For a minute, an agent writes 4 kB to a new file twice a second and says so, in a repository of 1,000 files
and in one of 50,000. Ten times a second, the store is asked how many of those files its checkpoint has. The
work at risk is the age of the oldest file that it lacks. The cost is the CPU time of the runtime, its guard
and their git commands, less the agent's own, over that minute.
"""

import time

import psutil

from tests.benchmarks.bench import percentile

WRITES_ON = """
    import base64, time
    gate()
    for number in range(10**6):
        write(f"new-{number}", base64.encodebytes(os.urandom(3000)).decode())
        say(f"Wrote file {number}.")
        time.sleep(0.5)
"""


def measure(bench):
    cluster, figures = bench.cluster(), {}
    for count in (bench.scaled(1000), bench.scaled(50_000)):
        at_risk, share = _run(cluster.workspace(), count, bench.scaled(60))
        figures |= {
            f"{count}_at_risk_p50_s": percentile(at_risk, 50),
            f"{count}_at_risk_max_s": max(at_risk),
            f"{count}_percent_of_a_core": 100 * share,
        }
    return figures


def _run(workspace, file_count, seconds):
    files = {f"package{n // 100}/module{n}.py": f"VALUE = {n}\n" * 50 for n in range(file_count)}
    project = workspace.repository(files=files)
    script = workspace.agent("coder", WRITES_ON)
    runtime = workspace.runtime(checkpoint_delay=None)
    task = workspace.submit(repositories=[{"url": str(project)}])
    agent = script.wait_at()
    [folder] = runtime.data_dir.glob("files/lines/*/work/*")
    script.open()
    began, used_before, at_risk = time.monotonic(), _cpu_seconds(runtime, agent), []
    while time.monotonic() < began + seconds:
        saved = sum(each.task_changes.files_changed for each in workspace.task(task.id).work.repositories)
        oldest = folder / f"new-{saved}"
        at_risk.append(time.time() - oldest.stat().st_mtime if oldest.exists() else 0)
        time.sleep(0.1)
    share = (_cpu_seconds(runtime, agent) - used_before) / (time.monotonic() - began)
    workspace.close()
    return at_risk, share


def _cpu_seconds(runtime, agent):
    """This includes the children that each has waited for."""
    processes = [psutil.Process(runtime.pid), *runtime.descendants()]
    return sum(sum(each.cpu_times()[:4]) for each in processes if each.pid != agent.pid)
