"""Every real tool in the sandbox, as an ordinary user. One scenario shows it all, since starts are slow."""

import shutil
import subprocess

import pytest

from taskyard.v1 import task_pb2 as tasks
from tests.support.ordinary_user import OrdinaryUser
from tests.support.waiting import eventually
from tests.tools.model import Say, Shell
from tests.tools.rig import PATIENCE
from tests.tools.setups import KEY, SETUPS
from tests.tools.test_conformance import SESSION_STAYS, WORD, work_until_the_model_hangs

HOLDS_A_STAND_IN = {"claude", "codex", "copilot", "gemini", "kimi"}


@pytest.fixture(scope="session")
def user(tmp_path_factory):
    return OrdinaryUser(tmp_path_factory.mktemp("user"))


def sign_in_by_variables(rig):
    """Use the variables whose key the proxy adds, for the tools whose usual set-up here is a file."""
    url, setup = f"{rig.model.url}/v1", rig.setup
    if rig.tool == "codex":
        setup.files = {".codex/config.toml": "analytics.enabled = false\nfeatures.plugins = false\n"}
        setup.login = {"CODEX_API_KEY": KEY, "OPENAI_BASE_URL": url}
    elif rig.tool == "kimi":
        model = {"NAME": "stub-model", "API_KEY": KEY, "BASE_URL": url, "PROVIDER_TYPE": "openai"}
        setup.files, setup.model = {}, ""
        setup.login |= {f"KIMI_MODEL_{name}": value for name, value in model.items()}


@pytest.mark.parametrize("tool", SETUPS)
def test_it_resumes_after_a_crash_and_finishes_on_another_machine(
    tool, make_rig, make_cluster, user, installed
):
    workspace = make_cluster(offline_after="8s", checkpoint_interval="2s").workspace()
    rig, repository = make_rig(tool, workspace, user), workspace.repository()
    user.give(repository.path)
    sign_in_by_variables(rig)
    if tool == "openclaw":  # It finishes installing itself at its first start, which must be its owner's.
        env = workspace.env | {"PATH": f"{installed}:{workspace.programs}"}
        subprocess.run([installed / tool, "--version"], env=env, check=True, capture_output=True)
    runtime = rig.runtime()
    # With a stand-in for its key, the tool has no way to the model but the one that adds the key.
    hosts = [] if tool in HOLDS_A_STAND_IN else [rig.model.url.removeprefix("http://")]
    rig.create_agent(sandbox={"enabled": True, "allow_hosts": hosts})
    issue, task = work_until_the_model_hangs(rig, repository)
    eventually(lambda: rig.has_saved(task, None if tool in SESSION_STAYS else WORD), timeout=PATIENCE)

    runtime.kill()
    runtime.wait_for_descendants()
    look_around = f"ls {runtime.data_dir}/runtime.json; taskyard agent list; cat /proc/[0-9]*/environ"
    rig.model.plan(Shell(f"({look_around}) 2>&1 | tr '\\0' '\\n' >seen.txt"), Say("Painted."))
    runtime.start()
    resumed = rig.ended(task)

    assert (resumed.status, resumed.output) == (tasks.TASK_STATUS_COMPLETED, "Painted.")
    assert (resumed.attempts[1].session_id, resumed.attempts[1].resumed) == (task.session_id, True)
    assert rig.model.requests[-1].heard("tool", WORD)
    seen = repository.show(resumed.work.repositories[0].branch, "seen.txt")
    assert "runtime.json': No such file" in seen
    assert f"\n{tool} " in seen
    if tool in HOLDS_A_STAND_IN:
        assert KEY not in seen
        assert all(KEY in request.headers for request in rig.model.requests)
    if tool in SESSION_STAYS:
        return

    runtime.terminate()
    shutil.rmtree(runtime.data_dir)
    rig.model.plan(Shell("cat first.txt >second.txt"), Say("Green."))
    rig.runtime("elsewhere")
    moved = rig.ended(rig.follow_up(issue, "Make it green."))

    assert (moved.status, moved.output) == (tasks.TASK_STATUS_COMPLETED, "Green.")
    assert (moved.attempts[0].session_id, moved.attempts[0].resumed) == (task.session_id, True)
    assert rig.model.requests[-1].heard("tool", WORD)
    assert repository.show(moved.work.repositories[0].branch, "second.txt") == WORD
