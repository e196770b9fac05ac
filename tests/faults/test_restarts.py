"""A runtime that is killed, or told to stop."""

import signal

from taskyard.v1 import log_pb2, runtime_pb2, task_pb2
from tests.support.waiting import eventually

LEAVES_A_FILE = """
    session()
    if attempt == 1:
        write("draft.txt", "half done")
        gate()
    result(read("draft.txt"))
"""


def held_on_disk(runtime):
    return list((runtime.data_dir / "attempts").iterdir())


def test_a_killed_runtimes_tool_is_gone_before_the_retry_resumes_it(workspace):
    runtime = workspace.runtime()
    script = workspace.agent("coder", LEAVES_A_FILE)
    task = workspace.submit()
    first = script.wait_at()
    eventually(lambda: workspace.task(task.id).session_id)

    runtime.restart()

    second = script.wait_for_run(2)
    assert not first.alive
    assert script.runs[0].last_active < second.began
    task = workspace.finished(task.id)
    assert task.attempts[0].failure_reason == task_pb2.FAILURE_REASON_RUNTIME_RECOVERY
    assert (task.output, second.resumed) == ("half done", task.attempts[0].session_id)
    eventually(lambda: not held_on_disk(runtime))


def test_a_restarted_runtime_waits_for_its_old_tools_to_be_gone(workspace):
    runtime = workspace.runtime()
    script = workspace.agent("coder", LEAVES_A_FILE)
    task = workspace.submit()
    first = script.wait_at()
    keeper = next(process for process in runtime.descendants() if process.pid == first.pid).parent()
    keeper.suspend()

    runtime.restart(wait=False)

    eventually(lambda: "waiting for the tools of the previous runtime" in runtime.log)
    assert (first.alive, len(script.runs)) == (True, 1)
    keeper.resume()
    assert workspace.finished(task.id).output == "half done"


def test_a_result_survives_a_cut_cable_and_a_restart_and_arrives_once(workspace):
    cable = workspace.cable(workspace.cluster.address)
    runtime = workspace.runtime(server=cable.address)
    script = workspace.agent("coder", "say('one'); gate(); say('two'); write('a.txt', 'x'); result('Done.')")
    task = workspace.submit()
    script.wait_at()

    cable.cut()
    script.open()
    eventually(lambda: list(runtime.data_dir.glob("attempts/*/outcome")))
    runtime.restart(wait=False)
    cable.mend()

    task = workspace.finished(task.id)
    assert (task.output, len(task.attempts), len(script.runs)) == ("Done.", 1, 1)
    said = [entry.text for entry in workspace.log(task.id) if entry.kind != log_pb2.LOG_KIND_NOTICE]
    assert said == ["one", "two", "Done."]
    assert b"+x" in workspace.client.diff(task=task.id)[1]


def test_a_drain_takes_no_new_work_and_lets_a_run_finish(make_cluster):
    workspace = make_cluster(drain_timeout="5m").workspace()
    runtime = workspace.runtime()
    quick = workspace.agent("coder", "gate(); result('Done.')")
    endless = workspace.agent("endless", "gate()")
    running, outlasting = workspace.submit(), workspace.submit("endless")
    quick.wait_at()
    endless.wait_at()

    runtime.signal(signal.SIGTERM)

    request = runtime_pb2.GetRuntimeRequest(runtime="a")
    eventually(lambda: workspace.client.runtimes.GetRuntime(request).runtime.draining)
    late = workspace.submit()
    quick.open()
    assert workspace.finished(running.id).output == "Done."
    assert runtime.terminate() == 0  # the second signal ends the wait
    assert workspace.task(outlasting.id).attempts[0].status == task_pb2.ATTEMPT_STATUS_RELEASED
    assert not workspace.task(late.id).attempts
    assert workspace.client.runtimes.GetRuntime(request).runtime.status == runtime_pb2.RUNTIME_STATUS_OFFLINE


def test_a_drain_hands_unfinished_work_to_another_runtime(workspace):
    first = workspace.runtime("a")
    script = workspace.agent("coder", LEAVES_A_FILE)
    task = workspace.submit()
    script.wait_at()

    assert first.terminate() == 0

    assert not first.descendants()
    assert not held_on_disk(first)
    workspace.runtime("b")
    task = workspace.finished(task.id)
    assert [(attempt.runtime_name, attempt.status) for attempt in task.attempts] == [
        ("a", task_pb2.ATTEMPT_STATUS_RELEASED),
        ("b", task_pb2.ATTEMPT_STATUS_COMPLETED),
    ]
    assert task.output == "half done"


def test_a_drain_with_no_scheduler_in_reach_keeps_the_release_for_the_next_start(workspace):
    cable = workspace.cable(workspace.cluster.address)
    runtime = workspace.runtime(server=cable.address)
    script = workspace.agent("coder", LEAVES_A_FILE)
    task = workspace.submit()
    script.wait_at()
    cable.cut()

    assert runtime.terminate() == 0

    cable.mend()
    runtime.start()
    task = workspace.finished(task.id)
    assert (task.attempts[0].status, task.output) == (task_pb2.ATTEMPT_STATUS_RELEASED, "half done")
