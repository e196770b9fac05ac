"""A dead runtime costs seconds: its guard reports it, and checkpoints follow the tool's actions."""

from taskyard.v1 import task_pb2
from tests.support.waiting import eventually

LEAVES_A_FILE = """
    if attempt == 1:
        write("draft.txt", "half done")
        say("I have written a draft.")
        gate()
    result(read("draft.txt"))
"""


def test_the_work_moves_without_waiting_for_the_window_or_the_interval(make_cluster):
    workspace = make_cluster(offline_after="1h", checkpoint_interval="1h").workspace()
    dying = workspace.runtime("dying", checkpoint_delay="10ms")
    script = workspace.agent("coder", LEAVES_A_FILE)
    task = workspace.submit()
    first = script.wait_at()
    workspace.runtime("spare")
    eventually(lambda: workspace.task(task.id).work.checkpoint_id)
    keeper = next(process for process in dying.descendants() if process.pid == first.pid).parent()
    keeper.suspend()

    dying.kill()

    # While a tool lives, nothing may be reported. Another task's whole run gives a wrong report its chance.
    workspace.agent("other")
    assert workspace.finished(workspace.submit("other").id).attempts[0].runtime_name == "spare"
    assert (first.alive, len(workspace.task(task.id).attempts)) == (True, 1)
    keeper.resume()
    task = workspace.finished(task.id)
    assert (task.output, task.attempts[1].runtime_name) == ("half done", "spare")
    assert task.attempts[0].failure_reason == task_pb2.FAILURE_REASON_RUNTIME_OFFLINE
    assert script.runs[0].last_active < script.runs[1].began


def test_a_result_on_disk_is_left_for_a_restart_to_deliver(make_cluster):
    workspace = make_cluster(offline_after="1h").workspace()
    cable = workspace.cable(workspace.cluster.address)
    runtime = workspace.runtime(server=cable.address)
    script = workspace.agent("coder", "gate(); result('Done.')")
    task = workspace.submit()
    script.wait_at()
    cable.cut()
    script.open()
    eventually(lambda: list(runtime.data_dir.glob("attempts/*/outcome")))
    runtime.freeze()
    cable.mend()

    runtime.kill()
    runtime.wait_for_descendants()

    assert workspace.task(task.id).attempts[0].failure_reason == task_pb2.FAILURE_REASON_UNSPECIFIED
    runtime.start()
    assert (workspace.finished(task.id).output, len(script.runs)) == ("Done.", 1)
