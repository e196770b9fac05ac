"""A data folder that fills up, turns read-only or goes away."""

import subprocess
from pathlib import Path

import pytest

from taskyard.v1 import comment_pb2, runtime_pb2, task_pb2
from tests.support.waiting import eventually

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def fault(workspace):
    return workspace.client.runtimes.GetRuntime(runtime_pb2.GetRuntimeRequest(runtime="a")).runtime.fault


@pytest.fixture
def small_disk(workspace):
    """A runtime whose data folder is a file system of 8 MiB, which only it can see."""
    path = workspace.folder / "disk"
    path.mkdir()
    mount = 'mount -t tmpfs -o size=8m tmpfs "$0"'
    if subprocess.run(["sh", "-c", '"$@"', "-", *OWN_MOUNTS, "sh", "-c", mount, path]).returncode:
        pytest.skip("this machine allows no mount namespace")
    for name in ("unshare", "mount"):
        (workspace.programs / name).symlink_to(subprocess.getoutput(f"command -v {name}"))
    runtime = workspace.runtime(data_dir=path, min_free_disk="1MiB", wait=False)
    runtime.kill()
    runtime.argv = [*OWN_MOUNTS, "sh", "-c", f'{mount} && exec "$@"', str(path), *runtime.argv]
    runtime.start()
    runtime.seen_from_outside = Path(f"/proc/{runtime.pid}/root{path}")
    return runtime


def test_a_full_disk_loses_no_log_and_fails_no_task(workspace, small_disk):
    script = workspace.agent(
        "coder",
        """
        gate()
        for number in range(3 if run == 1 else 0):
            say(str(number) * 100_000)
        write("answer.txt", "x" * 10_000)
        result("Done.")
        """,
    )
    task = workspace.submit()
    script.wait_at()
    ballast = small_disk.seen_from_outside / "ballast"
    with pytest.raises(OSError, match="No space"):
        ballast.write_bytes(bytes(9 << 20))

    script.open()

    eventually(lambda: workspace.task(task.id).attempts[0].status == task_pb2.ATTEMPT_STATUS_RELEASED)
    assert "is full" in fault(workspace)
    assert [entry.text[0] for entry in workspace.log(task.id) if len(entry.text) == 100_000] == [
        "0",
        "1",
        "2",
    ]
    ballast.unlink()
    assert workspace.finished(task.id).output == "Done."
    assert not fault(workspace)


def test_a_read_only_folder_holds_the_queue_until_it_is_mended(workspace, small_disk):
    inside = ["nsenter", f"--target={small_disk.pid}", "--user", "--mount", "--preserve-credentials"]
    workspace.agent()
    subprocess.run([*inside, "mount", "-o", "bind,ro", small_disk.data_dir, small_disk.data_dir], check=True)

    task = workspace.submit()

    eventually(lambda: "Read-only file system" in fault(workspace))
    workspace.wait_for_status(task.id, task_pb2.TASK_STATUS_QUEUED)
    subprocess.run([*inside, "umount", "--lazy", small_disk.data_dir], check=True)
    assert workspace.finished(task.id).output == "Done."


def test_a_folder_that_is_gone_holds_the_queue_and_an_empty_one_will_do(workspace):
    runtime = workspace.runtime()
    greeting = runtime.output
    workspace.agent()
    runtime.data_dir.rename(workspace.folder / "elsewhere")

    task = workspace.submit()

    eventually(lambda: "No such file or directory" in fault(workspace))
    workspace.wait_for_status(task.id, task_pb2.TASK_STATUS_QUEUED)
    runtime.data_dir.mkdir()
    assert workspace.finished(task.id).output == "Done."
    assert runtime.restart().output == greeting


def test_a_task_in_a_ruined_folder_runs_out_of_attempts_and_holds_up_no_other(workspace):
    workspace.runtime()
    workspace.agent("vandal", "Path('../../state.new').mkdir()")
    workspace.agent("coder")
    issue = workspace.settled(workspace.create_issue(assignee="vandal").id)

    request = comment_pb2.CreateCommentRequest(issue=issue.id, body="Go on.")
    [follow_up] = workspace.client.comments.CreateComment(request).tasks
    task = workspace.finished(follow_up.id)

    assert (task.failure_reason, len(task.attempts)) == (task_pb2.FAILURE_REASON_RUNTIME_RECOVERY, 2)
    assert "Is a directory" in task.failure_message
    assert workspace.finished(workspace.submit("coder").id).output == "Done."
