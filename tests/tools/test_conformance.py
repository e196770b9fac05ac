"""What every real tool must do through the real services. Each slow run shows several things."""

import asyncio
import shutil

import psutil
import pytest

from taskyard.runtime_agent.providers import detect
from taskyard.runtime_agent.system.account import Account
from taskyard.v1 import issue_pb2, log_pb2
from taskyard.v1 import task_pb2 as tasks
from tests.support.processes import is_alive
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.tools.model import Hang, Say, Shell
from tests.tools.rig import PATIENCE, replies
from tests.tools.setups import SETUPS

every_tool = pytest.mark.parametrize("tool", SETUPS)

WRITE = "echo shed-$((6 * 7)) | tee first.txt"
WORD = "shed-42"  # which only running that command brings about

WITHOUT_MCP = {"pi"}
WITHOUT_MCP_BY_URL = {"hermes", "pi"}
TELLS_USAGE_ONLY_AT_THE_END = {"hermes"}
SESSION_STAYS = {"hermes", "openclaw"}


def work_until_the_model_hangs(rig, repository):
    """Let the tool write `first.txt`, and return once its session holds that."""
    rig.model.plan(Shell(f"{WRITE}; yes padding | head -n 900"), Hang())  # OpenClaw compresses long records
    issue, task = rig.assign("Paint the shed", repositories=[{"url": str(repository)}])
    task = rig.until(task, lambda task: rig.model.hanging.is_set() or task.HasField("end_time"))
    assert task.status == tasks.TASK_STATUS_RUNNING, task.failure_message
    live = rig.tool not in TELLS_USAGE_ONLY_AT_THE_END
    task = rig.until(task, lambda task: task.session_id and (task.usage.output_tokens >= 20 or not live))
    eventually(lambda: WORD in rig.logged(task, log_pb2.LOG_KIND_TOOL_RESULT))
    return issue, task


@every_tool
def test_a_killed_run_resumes_with_its_history(tool, make_rig, workspace):
    rig, repository = make_rig(tool), workspace.repository()
    runtime = rig.runtime()
    witness = runtime.home / "mcp-server-was-asked"
    rig.create_agent(instructions="Answer in rhyme.", mcp_servers=rig.mcp_servers(witness))
    issue, interrupted = work_until_the_model_hangs(rig, repository)

    runtime.kill()
    runtime.wait_for_descendants()
    rig.model.plan(
        Shell('{ command -v taskyard; echo "${TASKYARD_TOKEN:+token}"; } >second.txt'), Say("Painted.")
    )
    runtime.start()
    task = rig.ended(interrupted)

    assert (task.status, task.output) == (tasks.TASK_STATUS_COMPLETED, "Painted.")
    assert workspace.settled(issue.id).status == issue_pb2.ISSUE_STATUS_REVIEW_PENDING
    first, second = task.attempts
    assert first.failure_reason == tasks.FAILURE_REASON_RUNTIME_OFFLINE  # Its guard reported the death.
    assert (second.session_id, second.resumed) == (interrupted.session_id, True)
    assert (replies(first.usage), replies(second.usage)) == (tool not in TELLS_USAGE_ONLY_AT_THE_END, 2)

    resumed = rig.model.requests[2]
    assert resumed.heard("user", "Paint the shed")
    assert resumed.heard("tool", WORD)
    assert "Answer in rhyme." in resumed.body
    assert all(rig.setup.model.endswith(request.model) for request in rig.model.requests)

    assert repository.show(task.work.repositories[0].branch, "first.txt") == WORD
    assert repository.show(task.work.repositories[0].branch, "second.txt").endswith("/taskyard\ntoken")
    assert "second.txt" in rig.logged(task, log_pb2.LOG_KIND_TOOL_CALL)
    assert rig.logged(task, log_pb2.LOG_KIND_TEXT) == "Painted.\n"
    calls = [entry for entry in workspace.log(task.id) if entry.kind == log_pb2.LOG_KIND_TOOL_CALL]
    assert [call.attempt for call in calls] == [1, 2]
    assert witness.exists() == (tool not in WITHOUT_MCP)
    assert rig.model.asked_for_mcp_tools == (tool not in WITHOUT_MCP_BY_URL)
    assert ("takes no MCP servers" in rig.notices(task)) == (tool in WITHOUT_MCP_BY_URL)


@every_tool
def test_cancel_leaves_no_process_and_a_forgotten_session_starts_afresh(tool, make_rig, workspace):
    rig = make_rig(tool)
    runtime = rig.runtime()
    rig.create_agent()
    rig.model.plan(Shell(f"{WRITE}; sleep 600"), Hang())
    issue, task = rig.assign("Paint the shed")

    def sleepers():
        return [each for each in runtime.descendants() if is_alive(each) and _name(each) == "sleep"]

    eventually(sleepers, timeout=PATIENCE)
    session_id = rig.until(task, lambda task: task.session_id).session_id
    tool_processes = [each for each in runtime.descendants() if _works_on(each, task)]
    assert len(tool_processes) >= 2
    Terminal(workspace)("task cancel", task.id)
    assert rig.ended(task).status == tasks.TASK_STATUS_CANCELLED
    assert not any(map(is_alive, tool_processes))

    rig.furnish(runtime.home)
    rig.model.plan(Shell("cat first.txt"), Say("Painted."))
    task = rig.ended(rig.follow_up(issue, "Make it green."))

    assert (task.status, task.output) == (tasks.TASK_STATUS_COMPLETED, "Painted.")
    [attempt] = task.attempts
    assert not attempt.resumed
    assert attempt.session_id not in ("", session_id)
    assert f"Session {session_id} could not be resumed" in rig.notices(task)
    assert rig.model.requests[-1].heard("user", "Paint the shed")
    assert rig.model.requests[-1].heard("user", "Make it green.")
    assert rig.model.requests[-1].heard("tool", WORD)
    assert replies(task.usage) == 2


@every_tool
def test_a_refused_key_is_an_auth_error(tool, make_rig, workspace):
    rig = make_rig(tool)
    rig.runtime()
    rig.create_agent()
    rig.model.status = 401

    task = rig.ended(workspace.submit(tool))

    assert (task.status, len(task.attempts)) == (tasks.TASK_STATUS_FAILED, 1)
    assert task.failure_reason == tasks.FAILURE_REASON_AGENT_ERROR
    assert task.failure_cause == tasks.FAILURE_CAUSE_AUTH
    assert "401" in task.failure_message
    assert replies(task.usage) == 0


@pytest.mark.parametrize("tool", ["hermes", "kimi", "pi"])
def test_an_api_failure_that_the_tool_passes_off_as_success_fails(tool, make_rig, workspace):
    rig = make_rig(tool)
    rig.runtime()
    rig.create_agent()
    rig.model.status = 400

    task = rig.ended(workspace.submit(tool))

    assert task.failure_cause == tasks.FAILURE_CAUSE_INVALID_REQUEST
    assert "stub error 400" in task.failure_message


@pytest.mark.parametrize("tool", [tool for tool in SETUPS if tool != "openclaw"])  # it fares as Hermes does
def test_work_moves_to_another_machine(tool, make_rig, make_cluster):
    workspace = make_cluster(offline_after="8s", checkpoint_interval="2s").workspace()
    rig, repository = make_rig(tool, workspace), workspace.repository()
    lost = rig.runtime("a")
    rig.create_agent()
    _, interrupted = work_until_the_model_hangs(rig, repository)
    eventually(lambda: rig.has_saved(interrupted, None if tool in SESSION_STAYS else WORD), timeout=PATIENCE)

    lost.kill()
    lost.wait_for_descendants()
    shutil.rmtree(lost.data_dir)
    shutil.rmtree(lost.home)
    rig.model.plan(Shell("cat first.txt >second.txt; pwd >place.txt"), Say("Painted."))
    successor = rig.runtime("elsewhere")
    task = rig.ended(interrupted)

    assert (task.status, task.output) == (tasks.TASK_STATUS_COMPLETED, "Painted.")
    first, second = task.attempts
    assert first.failure_reason == tasks.FAILURE_REASON_RUNTIME_OFFLINE
    assert repository.show(task.work.repositories[0].branch, "second.txt") == WORD
    assert repository.show(task.work.repositories[0].branch, "place.txt").startswith(str(successor.data_dir))
    assert replies(second.usage) == 2
    continued = rig.model.requests[2]
    assert continued.heard("user", "Paint the shed")
    if tool in SESSION_STAYS:
        assert "could not be resumed" in rig.notices(task)
        assert continued.heard("user", "first.txt")
    else:
        assert (second.session_id, second.resumed) == (interrupted.session_id, True)
        assert continued.heard("tool", WORD)


def test_every_tool_is_found_with_its_version(installed, lab, shared_guard):
    env = lab.env | {"PATH": f"{installed}:{lab.programs}"}

    found = {
        info.name: info.version for info in asyncio.run(detect(env, Account(), PATIENCE)) if info.version
    }

    assert found == {tool: (installed / tool).readlink().parts[1].removeprefix(f"{tool}-") for tool in SETUPS}


def _name(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def _works_on(process, task):
    try:
        return process.environ().get("TASKYARD_TASK_ID") == task.id
    except psutil.NoSuchProcess:
        return False
