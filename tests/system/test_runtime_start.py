"""Starting a runtime, and what it says when it cannot."""

import json
import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from taskyard.v1 import runtime_pb2, task_pb2
from tests.support.ports import reserve_address
from tests.support.waiting import eventually

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run tools as another user")


def refusal(runtime):
    assert runtime.wait() in (1, 2)
    [sentence] = [line for line in runtime.log.splitlines() if "[info" not in line and "[warning" not in line]
    return sentence


def install_stand_in(lab):
    tool = lab.folder / "codex"
    tool.write_text("#!/bin/sh\necho codex-cli 1.2.3\n")
    tool.chmod(0o755)
    tool.rename(lab.programs / "codex")


def test_it_introduces_itself_and_keeps_its_id(workspace):
    runtime = workspace.runtime("a", "--label", "gpu=yes", "--label", "zone=b", slots=3, host="box")
    greeting = runtime.output

    [seen] = workspace.client.runtimes.ListRuntimes(runtime_pb2.ListRuntimesRequest()).runtimes
    assert greeting == f"connected as a {seen.id}\n"
    assert (dict(seen.labels), seen.slots, seen.host) == ({"gpu": "yes", "zone": "b"}, 3, "box")
    states = {provider.name: provider.state for provider in seen.providers}
    assert states["command"] == runtime_pb2.PROVIDER_STATE_READY
    assert states["claude"] == runtime_pb2.PROVIDER_STATE_MISSING
    assert runtime.data_dir.stat().st_mode & 0o777 == 0o700

    second = workspace.runtime("b", data_dir=runtime.data_dir, wait=False)
    assert f"Another runtime is using {runtime.data_dir}" in refusal(second)

    assert runtime.terminate() == 0
    assert runtime.start().output == greeting


def test_a_tool_that_is_installed_later_is_announced(workspace):
    workspace.runtime()
    request = runtime_pb2.GetRuntimeRequest(runtime="a")

    install_stand_in(workspace)

    eventually(
        lambda: workspace.client.runtimes.GetRuntime(request).runtime.providers,
        lambda providers: ("codex", "1.2.3") in [(each.name, each.version) for each in providers],
    )


def test_each_mistake_gets_one_sentence(workspace):
    newer = workspace.folder / "newer"
    newer.mkdir()
    (newer / "runtime.json").write_text('{"format": 2}')
    (workspace.folder / "file").touch()
    mistakes = {
        "refused this runtime": {"token": "not-a-token-of-this-cluster"},
        "A newer Taskyard wrote": {"data_dir": newer},
        f"Cannot write to {workspace.folder}/file/data": {"data_dir": workspace.folder / "file" / "data"},
        "write it as KEY=VALUE": {"label": "gpu"},
        "one of Taskyard's own": {"allow_secret": "TASKYARD_TOKEN"},
        "who is no user here": {"run_as": "no-such-user"},
    }

    runtimes = [workspace.runtime(f"r{n}", wait=False, **each) for n, each in enumerate(mistakes.values())]

    for sentence, runtime in zip(mistakes, runtimes, strict=True):
        assert sentence in refusal(runtime)
    assert [path.name for path in newer.iterdir()] == ["runtime.json"]


def test_it_waits_for_a_scheduler_that_is_not_there(workspace):
    runtime = workspace.runtime(server=reserve_address(), wait=False)

    eventually(lambda: "Cannot reach the scheduler" in runtime.log)

    assert runtime.terminate() == 0


def test_check_lists_tools_and_problems_without_a_scheduler(lab):
    install_stand_in(lab)
    argv = [sys.executable, "-m", "taskyard.runtime_agent", "--check", "--allow-secret", "UNSET"]

    found = json.loads(subprocess.check_output(argv, env=lab.env))

    ready = {"name": "codex", "version": "1.2.3", "state": "PROVIDER_STATE_READY", "remedy": ""}
    assert any(ready.items() <= provider.items() for provider in found["providers"])
    [problem] = found["problems"]
    assert problem.startswith("UNSET is allowed as a secret, but not set")


@as_root
def test_another_user_runs_the_tool_and_cannot_read_the_runtimes_records(workspace):
    script = (
        'id -un; touch made "$HOME/made"; echo said >/dev/stderr; cat "$HOME/../runtime.json" || echo shut'
    )
    workspace.create_agent("coder", provider="command", command=["sh", "-c", script])
    with tempfile.TemporaryDirectory() as folder:
        runtime = workspace.runtime(run_as="nobody", data_dir=Path(folder), env={"PATH": os.defpath})
        task = workspace.finished(workspace.submit().id)
        runtime.terminate()

        assert (task.status, task.output) == (task_pb2.TASK_STATUS_COMPLETED, "nobody\nshut")
        assert (Path(folder) / "home" / "made").stat().st_uid == pwd.getpwnam("nobody").pw_uid
    assert [file.path for file in task.work.repositories[0].task_changes.files] == ["made"]
    assert "fork" not in runtime.log  # gRPC's handlers would crash some children
    assert "said" in [entry.text for entry in workspace.log(task.id)]


@as_root
def test_a_data_folder_that_the_other_user_cannot_reach_is_refused(workspace):
    private = workspace.folder / "private"
    private.mkdir(mode=0o700)
    runtime = workspace.runtime(run_as="nobody", data_dir=private / "data", wait=False)
    assert "nobody may not enter the folders above" in refusal(runtime)


def test_the_profiles_token_goes_to_the_profiles_server_alone(workspace):
    cable = workspace.cable(workspace.cluster.address)
    home = workspace.folder / "saved"
    home.mkdir()
    profile = {"server": workspace.cluster.address, "runtime_token": workspace.runtime_token}
    (home / "profile.json").write_text(json.dumps(profile))
    env = {"TASKYARD_HOME": str(home), "TASKYARD_TOKEN": ""}

    elsewhere = workspace.runtime("elsewhere", "--server", cable.address, env=env, wait=False)
    workspace.runtime("at-home", "--server", workspace.cluster.address, env=env)

    eventually(lambda: not elsewhere.running or elsewhere.output)
    assert not elsewhere.output
    assert f"needs a token for {cable.address}" in refusal(elsewhere)
