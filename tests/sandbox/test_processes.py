"""Cancelling, freezing and limiting what runs in a sandbox."""

import psutil

from taskyard.v1 import task_pb2
from tests.sandbox.rig import Rig
from tests.support.processes import is_alive
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

LEAVES_A_DAEMON = """
    import signal
    signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), Path("saved").touch(), sys.exit()))
    sh("trap '' TERM; setsid sleep 600 >/dev/null 2>&1 &")
    gate()
"""


def sandboxed(runtime):
    """Bubblewrap's processes, and all that runs beneath them."""
    tops = [each for each in runtime.descendants() if _has_launcher(each)]
    found = {each for top in tops for each in (top, *top.children(recursive=True))}
    assert "sleep" in {each.name() for each in found}
    return found


def _has_launcher(process):
    try:
        return any(word.endswith("launcher.py") for word in process.cmdline())
    except psutil.Error:
        return False


def test_cancelling_lets_the_tool_save_and_leaves_no_process(rig):
    runtime = rig.runtime()
    rig.agent(LEAVES_A_DAEMON)
    task = rig.workspace.submit()
    folder, processes = rig.wait_at(), eventually(lambda: sandboxed(runtime))

    Terminal(rig.workspace)("task cancel", task.id)

    eventually(lambda: rig.workspace.task(task.id).attempts[0].HasField("exit_time"))
    assert not any(map(is_alive, processes))
    assert (folder / "saved").exists()


def test_a_cut_off_sandbox_is_frozen_and_a_killed_runtime_takes_it_along(make_cluster, user):
    rig = Rig(make_cluster().workspace(), user)
    cable = rig.workspace.cable(rig.workspace.cluster.address)
    runtime = rig.runtime(server=cable.address)
    rig.agent(LEAVES_A_DAEMON)
    rig.workspace.submit()
    folder, processes = rig.wait_at(), eventually(lambda: sandboxed(runtime))

    cable.cut(silent=True)
    eventually(lambda: {each.status() for each in processes} == {psutil.STATUS_STOPPED})
    runtime.kill()

    eventually(lambda: not any(map(is_alive, processes)))
    assert not (folder / "saved").exists()


def test_running_out_of_memory_is_a_named_cause(rig):
    rig.runtime("--sandbox-memory", "200MiB")
    # Three orphans, each of which is within the limit, and a parent whose memory its children only share.
    hold = 'kept = b"x" * 60 * 2**20; time.sleep(600)'
    rig.agent(
        f"for _ in range(3): sh('''{{}} -c 'import time; {hold}' >/dev/null &'''.format(sys.executable))\n"
        "time.sleep(600)",
        sandbox={"memory": "150MiB"},
    )
    rig.agent('kept = b"x" * 100 * 2**20\nos.fork() and os.fork()\ntime.sleep(2)', "sharer")
    rig.agent('kept = b"x" * 250 * 2**20\ntime.sleep(600)', "greedy", sandbox={"memory": "1GiB"})

    task, sharer, greedy = rig.run(), rig.run("sharer"), rig.run("greedy")

    assert task.failure_cause == greedy.failure_cause == task_pb2.FAILURE_CAUSE_OUT_OF_MEMORY
    assert "may hold 150 MiB" in task.failure_message
    assert "may hold 200 MiB" in greedy.failure_message
    assert sharer.status == task_pb2.TASK_STATUS_COMPLETED


def test_the_limit_on_processes_counts_each_sandbox_alone(rig):
    rig.runtime()
    rig.agent(
        """
        found = sum(works(subprocess.Popen, ["sleep", "600"]) for _ in range(40))
        gate(prompt.split()[-1])
        """,
        sandbox={"max_processes": 20},
    )
    tasks = [rig.workspace.submit(prompt=name) for name in ("first", "second")]

    for name, folder in [(name, rig.wait_at(name)) for name in ("first", "second")]:
        (folder / f"{name}.open").touch()

    assert [rig.found(task) for task in tasks] == [
        18,
        18,
    ]  # beside the script and bubblewrap
