"""The main job on real input: a published project, its own tests as the check, and the real Claude Code.

The project is inflection 0.5.1 (MIT, by Janne Vanhala), which `tests/tools/install` fetches from the package
index. It really does make "heros" of "hero" and "echos" of "echo". The model's replies are scripted.
"""

import shutil
import subprocess

import pytest

from taskyard.v1 import issue_pb2, step_pb2, task_pb2, workflow_pb2
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.tools.model import Hang, Say, Shell
from tests.tools.rig import PATIENCE

RELEASE = "inflection-0.5.1"
SOURCE = "inflection/__init__.py"
KNOWN_CASE = '    ("tomato", "tomatoes"),\n'
REPORTED_CASES = '    ("hero", "heroes"),\n    ("echo", "echoes"),\n'


@pytest.fixture
def workspace(make_cluster):
    return make_cluster(offline_after="8s", checkpoint_interval="2s").workspace()


@pytest.fixture
def project(installed, workspace, tmp_path):
    """The release as a repository, and a second commit that adds the reported words to its tests."""
    shutil.unpack_archive(installed.parent / RELEASE / f"{RELEASE}.tar.gz", tmp_path)
    project = workspace.repository(files={})
    shutil.copytree(tmp_path / RELEASE, project, dirs_exist_ok=True)
    project.commit({}, f"Import {RELEASE}")
    tests = (project.path / "test_inflection.py").read_text().replace(KNOWN_CASE, KNOWN_CASE + REPORTED_CASES)
    project.commit({"test_inflection.py": tests}, "Expect heroes and echoes")
    return project


@pytest.fixture
def check(installed):
    """The command that runs the project's tests. The tool's user may not be able to run our own Python."""
    pytest_folder = installed.parent / RELEASE / "pytest"
    return f"PYTHONPATH={pytest_folder} {shutil.which('python3')} -B -m pytest -q -p no:cacheprovider"


def run_check(check, project, revision, clone):
    project.git("clone", "--quiet", f"--branch={revision}", ".", clone)
    return subprocess.run(check, shell=True, cwd=clone, env={}, capture_output=True, text=True).stdout


def add_stem(stem):
    """Add a word to those whose plural ends in -oes."""
    return Shell(f"sed -i 's/(buffal|/(buffal|{stem}|/' {SOURCE} && git diff")


def test_a_fix_begun_on_a_runtime_that_dies_is_finished_on_another(
    make_rig, workspace, project, check, tmp_path
):
    assert "2 failed, 459 passed" in run_check(check, project, "main", tmp_path / "before")
    rig = make_rig("claude")
    lost = rig.runtime("laptop")
    rig.create_agent()
    workflow = {"name": "fix", "nodes": [{"id": "fix", "agent": "claude", "check": check, "max_retries": 1}]}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    issue = workspace.create_issue(
        "Make heroes of hero, and echoes of echo", workflow="fix", repositories=[{"url": str(project)}]
    )
    rig.model.plan(Shell(f"{check} | tail"), add_stem("her"), Hang())
    Terminal(workspace)("issue start", issue.number)
    [task] = workspace.tasks()
    assert rig.model.hanging.wait(PATIENCE)
    assert rig.model.requests[-1].heard("tool", "2 failed, 459")
    eventually(lambda: rig.has_saved(task, "buffal|her|potat"), timeout=PATIENCE)

    lost.kill()
    lost.wait_for_descendants()
    shutil.rmtree(lost.data_dir)
    shutil.rmtree(lost.home)
    rig.model.plan(Shell(f"{check} | tail"), add_stem("ech"), Say("Both words are right now."))
    rig.runtime("pod")
    issue = eventually(lambda: workspace.issue(issue.id), lambda issue: issue.settled, timeout=PATIENCE)

    assert issue.status == issue_pb2.ISSUE_STATUS_COMPLETED, issue.error_message
    task, retry = workspace.tasks()
    [first], [second] = task.attempts, retry.attempts
    assert (first.runtime_name, first.failure_reason) == ("laptop", task_pb2.FAILURE_REASON_RUNTIME_OFFLINE)
    assert (second.runtime_name, second.resumed, second.session_id) == ("pod", True, first.session_id)
    assert rig.model.requests[-1].heard("tool", "2 failed, 459")  # The conversation moved,
    assert rig.model.requests[-1].heard(
        "tool", "1 failed, 460"
    )  # and so did the uncommitted half of the fix.
    [step] = workspace.client.steps.ListSteps(step_pb2.ListStepsRequest(issue=issue.id)).steps
    assert step.status == step_pb2.STEP_STATUS_DONE
    assert any("461 passed" in entry.text for entry in workspace.log(retry.id))
    branch = issue.work.repositories[0].branch
    assert project.git("diff", "--name-only", "main", branch) == SOURCE
    assert "461 passed in" in run_check(check, project, branch, tmp_path / "after")
