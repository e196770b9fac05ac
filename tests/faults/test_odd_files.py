"""Nothing in one task's files, and no failure of a background duty, ends a runtime."""

import subprocess

from taskyard.v1 import task_pb2
from tests.support.waiting import eventually

DIGS = """
    for _ in range(1100):
        os.mkdir("d")
        os.chdir("d")
    write("bottom", "reached")
"""


def completes(workspace, agent):
    return workspace.finished(workspace.submit(agent).id).status == task_pb2.TASK_STATUS_COMPLETED


def test_clean_up_removes_a_deep_folder_and_goes_on_past_one_that_it_cannot_examine(workspace, request):
    runtime = workspace.runtime(keep_files="1ms")
    # pytest cannot remove so deep a folder, should the runtime leave it.
    request.addfinalizer(lambda: subprocess.run(["rm", "-rf", runtime.data_dir / "files"], check=False))
    workspace.agent("plain", "write('file', 'text')")
    workspace.agent("digger", DIGS)
    odd = workspace.finished(workspace.submit("plain").id)
    assert completes(workspace, "digger")
    runtime.terminate()
    lines = runtime.data_dir / "files" / "lines"
    (lines / odd.line_id / "state.json").write_text('{"checkouts": {"../elsewhere": {}}}')
    (lines / "unreadable" / "state.json").mkdir(parents=True)

    runtime.start()

    eventually(lambda: f"Kept {lines / 'unreadable'}: its files cannot be examined" in runtime.log)
    assert {path.name for path in lines.iterdir()} == {odd.line_id, "unreadable"}
    assert not list((runtime.data_dir / "files" / "trash").iterdir())
    assert completes(workspace, "plain")


def test_a_damaged_journal_costs_its_attempt_and_no_more(workspace):
    runtime = workspace.runtime()
    script = workspace.agent("coder", "attempt > 1 or gate()")
    tasks = [workspace.submit(), workspace.submit()]
    script.wait_at(count=2)
    for task in tasks:
        workspace.wait_for_status(task.id, task_pb2.TASK_STATUS_RUNNING)
    first, second = runtime.data_dir.glob("attempts/*")
    (first / "outcome").write_bytes(b"\xff" * 20)  # The guard finds this, and so reports no death.
    runtime.kill()
    (second / "reports").unlink()
    (second / "reports").mkdir()

    runtime.start()

    for task in (workspace.finished(task.id) for task in tasks):
        assert task.status == task_pb2.TASK_STATUS_COMPLETED
        assert task.attempts[0].failure_reason == task_pb2.FAILURE_REASON_RUNTIME_RECOVERY
