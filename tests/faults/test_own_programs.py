"""The runtime's own git commands obey the attempt's lease, and end with the attempt."""

from contextlib import suppress

import psutil

from taskyard.v1 import repository_pb2, task_pb2
from tests.support.processes import is_alive
from tests.support.waiting import eventually

# Stands in for ssh. It serves one local repository, and holds a push until the test lets it go.
SLOW_SSH = """
case "$2" in *receive-pack*)
    echo $$ > {folder}/pushing.new; mv {folder}/pushing.new {folder}/pushing
    until test -e {folder}/go; do sleep 0.05; done
    exec git receive-pack {remote}
esac
exec git upload-pack {remote}
"""
HANGS_GIT = "write('work.txt', 'done'); os.mkfifo('.gitignore')"


def cancel(workspace, task):
    workspace.client.tasks.CancelTask(task_pb2.CancelTaskRequest(task=task.id))


def hung_gits(runtime, count):
    """Wait until that many git commands are blocked in opening the named pipe."""

    def blocked():
        found = []
        for process in runtime.descendants():
            with suppress(psutil.NoSuchProcess):
                is_listing = process.name() == "git" and "--exclude-standard" in process.cmdline()
                if is_listing and process.status() == psutil.STATUS_SLEEPING:
                    found.append(process)
        return found

    return eventually(blocked, lambda found: len(found) >= count)


def test_a_runtime_whose_lease_has_lapsed_cannot_push(make_cluster):
    workspace = make_cluster().workspace()
    folder, project = workspace.folder, workspace.repository()
    project.git("clone", "--quiet", "--bare", ".", folder / "remote.git")
    (folder / "ssh").write_text(SLOW_SSH.format(folder=folder, remote=folder / "remote.git"))
    cable = workspace.cable(workspace.cluster.address)
    ssh = {"GIT_SSH_COMMAND": f"sh {folder / 'ssh'}", "GIT_SSH_VARIANT": "simple"}
    workspace.runtime(server=cable.address, env=ssh)
    workspace.agent("coder", "write('work.txt', 'done')")
    repository = {"name": "project", "url": "ssh://localhost/x", "push": True}
    workspace.client.repositories.CreateRepository(
        repository_pb2.CreateRepositoryRequest(repository=repository)
    )
    issue = workspace.create_issue(assignee="coder", repositories=[{"name": "project"}])
    [task] = workspace.tasks(issue=issue.id)
    eventually((folder / "pushing").exists)
    push = psutil.Process(int((folder / "pushing").read_text()))

    cable.cut(silent=True)
    workspace.wait_for_status(task.id, task_pb2.TASK_STATUS_QUEUED)

    assert push.status() == psutil.STATUS_STOPPED
    (folder / "go").touch()
    cancel(workspace, task)
    cable.mend()
    eventually(lambda: not is_alive(push))
    assert "taskyard" not in project.git("ls-remote", folder / "remote.git")


def test_a_git_that_hangs_ends_with_a_cancel_a_timeout_or_a_shutdown(make_cluster):
    workspace = make_cluster(offline_after="8s", checkpoint_interval="1h", retry_backoff="1h").workspace()
    runtime = workspace.runtime(slots=2)
    workspace.agent("hangs", HANGS_GIT)
    workspace.agent("hasty", HANGS_GIT, run_timeout={"seconds": 2})
    workspace.agent("sound")
    leaving = workspace.runtime("leaving", label="leaving=yes", slots=1, wait=False)
    workspace.agent("moves", HANGS_GIT, labels={"leaving": "yes"})
    moved = workspace.submit("moves")
    gits = hung_gits(leaving, 1)
    cancelled, timed_out = workspace.submit("hangs"), workspace.submit("hasty")
    gits += hung_gits(runtime, 2)

    cancel(workspace, cancelled)
    assert leaving.terminate() == 0

    assert workspace.task(moved.id).status == task_pb2.TASK_STATUS_QUEUED
    eventually(
        lambda: workspace.task(timed_out.id).attempts[0].failure_reason == task_pb2.FAILURE_REASON_TIMEOUT
    )
    cancel(workspace, timed_out)
    eventually(lambda: not list(runtime.data_dir.glob("attempts/*")))
    assert not any(map(is_alive, gits))
    assert "git made no progress" in workspace.task(moved.id).unsaved_message
    assert workspace.finished(workspace.submit("sound").id).status == task_pb2.TASK_STATUS_COMPLETED


def test_a_git_dies_with_its_runtime(workspace):
    runtime = workspace.runtime()
    workspace.agent("coder", HANGS_GIT)
    workspace.submit()
    gits = hung_gits(runtime, 1)

    runtime.kill()

    eventually(lambda: not any(map(is_alive, gits)), timeout=20)
