"""A runtime's `--ssh-dir`, against a real sshd. test_helm.py has the way from a Secret to it."""

import pytest

from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED, TASK_STATUS_FAILED
from tests.deploy.git_host import GitHost
from tests.deploy.work import submit_a_push

pytestmark = pytest.mark.usefixtures("make_engine")  # It brings loopback up, before the cluster starts.


@pytest.fixture
def host(make_engine, workspace, tools):
    host = GitHost(workspace.folder / "host", tools)
    host.start(make_engine(workspace))
    workspace.runtime(ssh_dir=host.ssh_dir)
    return host


def test_the_key_fetches_and_pushes(host, workspace):
    task = workspace.finished(submit_a_push(workspace.client, host.url))

    assert task.status == TASK_STATUS_COMPLETED, task.failure_message
    assert host.project.show(task.work.repositories[0].branch, "greeting.txt") == "hello\nworld"


def test_a_failure_names_what_is_wrong_with_the_key_or_the_host(host, workspace):
    def failure():
        task = workspace.finished(submit_a_push(workspace.client, host.url))
        assert task.status == TASK_STATUS_FAILED
        return task.failure_message

    (host.ssh_dir / "key").chmod(0o644)
    assert "too open" in failure()

    another = host.new_key(host.ssh_dir / "key")
    assert "Permission denied (publickey)" in failure()

    host.trust(another)
    assert "HOST IDENTIFICATION HAS CHANGED" in failure()

    (host.ssh_dir / "known_hosts").write_text("")
    assert "Host key verification failed" in failure()


@pytest.mark.parametrize(
    ("has", "lacks"), [("key", "known_hosts"), ("known_hosts", "key"), ("id_rsa", "key")]
)
def test_a_runtime_does_not_start_with_half_of_it(lab, tmp_path, has, lacks):
    (folder := tmp_path / "ssh").mkdir()
    (folder / has).touch()

    done = lab.cli("serve", "runtime-agent", "--ssh-dir", folder, check=False)

    assert done.returncode
    assert f"cannot read {folder / lacks} (No such file or directory)" in done.stderr
