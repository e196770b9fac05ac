"""A runtime that falls silent, and services that do."""

import psutil
import pytest

from taskyard.v1 import agent_pb2, runtime_pb2, task_pb2
from tests.support.waiting import eventually

WAITS_THE_FIRST_TIME = """
    session()
    if attempt == 1:
        write("draft.txt", "half done")
        gate()
    result(f"attempt {attempt}: {read('draft.txt')}")
"""


@pytest.fixture
def workspace(make_cluster):
    return make_cluster().workspace()


def is_frozen(run):
    return psutil.Process(run.pid).status() == psutil.STATUS_STOPPED


def is_offline(workspace, name):
    runtime = workspace.client.runtimes.GetRuntime(runtime_pb2.GetRuntimeRequest(runtime=name)).runtime
    return runtime.status == runtime_pb2.RUNTIME_STATUS_OFFLINE


def test_whether_it_dies_hangs_or_is_cut_off_one_tool_works_at_a_time(workspace):
    cable = workspace.cable(workspace.cluster.address)
    dead = workspace.runtime("dead", slots=1, wait=False)
    hung = workspace.runtime("hung", slots=1, wait=False)
    cut_off = workspace.runtime("cut-off", slots=1, server=cable.address, wait=False)
    script = workspace.agent("coder", WAITS_THE_FIRST_TIME)
    tasks = [workspace.submit() for _ in range(3)]
    script.wait_at(count=3)
    for task in tasks:
        workspace.wait_for_status(task.id, task_pb2.TASK_STATUS_RUNNING)
    workspace.runtime("spare")

    dead.kill()
    hung.freeze()
    cable.cut(silent=True)

    tasks = [workspace.finished(task.id) for task in tasks]
    assert all(is_offline(workspace, name) for name in ("dead", "hung", "cut-off"))
    assert [is_frozen(run) for run in script.runs[:3] if run.alive] == [True, True]
    hung.thaw()
    cable.mend()
    eventually(lambda: not any(run.alive for run in script.runs))
    eventually(lambda: not [*hung.data_dir.glob("attempts/*.1"), *cut_off.data_dir.glob("attempts/*.1")])
    for task in (workspace.task(task.id) for task in tasks):
        first, second = (run for run in script.runs if run.task_id == task.id)
        assert first.last_active < second.began
        assert task.output.startswith("attempt 2")
        assert task.attempts[0].failure_reason == task_pb2.FAILURE_REASON_RUNTIME_OFFLINE
        assert task.attempts[1].runtime_name == "spare"

    # What a lost attempt reports after its successor has finished is shown in its own place.
    [task] = [task for task in tasks if task.attempts[0].runtime_name == "cut-off"]
    late = workspace.log(task.id)[-1]
    assert late.attempt == 1
    shown = workspace.cli("task", "logs", task.id).stdout
    assert shown.index(late.text) < shown.index("attempt 2 on spare")
    assert workspace.cli("task", "logs", task.id, "--tail", 1).stdout.splitlines()[-1] == task.output


def test_a_short_cut_changes_nothing_and_a_long_one_loses_nothing(workspace):
    cable = workspace.cable(workspace.cluster.address)
    runtime = workspace.runtime(server=cable.address)
    retried = workspace.agent("retried", WAITS_THE_FIRST_TIME)
    patient = workspace.agent("patient", WAITS_THE_FIRST_TIME, on_offline=agent_pb2.ON_OFFLINE_WAIT)
    punctual = workspace.agent("punctual", WAITS_THE_FIRST_TIME)
    tasks = [workspace.submit(agent) for agent in ("retried", "patient", "punctual")]
    for script in (retried, patient, punctual):
        script.wait_at()

    cable.cut()
    eventually(lambda: "not connected" in runtime.log)
    cable.mend()
    eventually(lambda: runtime.log.count("epoch=") == 2)
    assert [len(workspace.task(task.id).attempts) for task in tasks] == [1, 1, 1]

    cable.cut()
    punctual.open()
    waiting = workspace.wait_for_status(tasks[0].id, task_pb2.TASK_STATUS_QUEUED)
    assert (len(waiting.attempts), waiting.wait_reason) == (1, task_pb2.WAIT_REASON_NO_RUNTIME)
    assert (is_frozen(retried.runs[0]), is_frozen(patient.runs[0])) == (True, False)
    assert workspace.task(tasks[1].id).status == task_pb2.TASK_STATUS_RUNNING
    cable.mend()
    eventually(lambda: not is_offline(workspace, "a"))
    patient.open()

    outputs = [workspace.finished(task.id).output for task in tasks]
    assert outputs == ["attempt 2: half done", "attempt 1: half done", "attempt 1: half done"]


def test_no_verdict_comes_before_a_lease_that_a_scheduler_with_a_longer_window_granted(make_cluster):
    cluster = make_cluster(schedulers=2, offline_after="3s")
    hasty, lenient = cluster.schedulers
    lenient.env["TASKYARD_OFFLINE_AFTER"] = "12s"
    lenient.restart()
    workspace = cluster.workspace()
    direct, first_way, second_way = (workspace.cable(each.address) for each in (lenient, lenient, hasty))
    second_way.cut()
    workspace.runtime("stays", slots=1, server=direct.address, wait=False)
    moves = workspace.runtime("moves", slots=1, server=f"{first_way.address},{second_way.address}")
    script = workspace.agent("coder", WAITS_THE_FIRST_TIME)
    tasks = [workspace.submit() for _ in range(2)]
    script.wait_at(count=2)
    workspace.runtime("spare", server=hasty.address)
    # This one keeps its long lease, though the last scheduler to hear from it has the short window.
    second_way.mend()
    first_way.cut()
    eventually(lambda: moves.log.count("epoch=") >= 2)

    direct.cut(silent=True)
    second_way.cut(silent=True)

    for task in [workspace.finished(task.id) for task in tasks]:
        first, second = (run for run in script.runs if run.task_id == task.id)
        assert is_frozen(first)
        assert first.last_active < second.began
        assert task.attempts[1].runtime_name == "spare"
