"""Work that waits for a pause, a cap or a runtime."""

import io

from taskyard.core.remedies import Remedy
from taskyard.rpc.home import Profile
from tests.store.harness import MEMBER, word
from tests.store.remedies import saved, scenario
from tests.support.environment import small_environment
from tests.support.lab import TASKYARD
from tests.support.waiting import eventually


@scenario(Remedy.RESUME_WORKSPACE)
def stopped_workspace(store, runtime, cli, diagnose):
    store.submit()
    run = runtime.run.start("s1")
    cli("workspace pause --now")
    run.finish("stopped", work=saved(run))
    yield diagnose(1)
    assert runtime.run.session_id == "s1"
    assert "Nothing is wrong" in diagnose(0)


@scenario(Remedy.RESUME_AGENT)
def stuck_behind_a_paused_agent(store, runtime, cli):
    cli("agent pause coder")
    store.submit()
    store.wait(120)
    store.wait(3600)
    yield cli("inbox list")
    assert runtime.runs
    assert not store.inbox()


@scenario(Remedy.RESUME_TASK)
def paused_task(store, runtime, cli):
    task = store.submit()
    run = runtime.run.start("s1")
    store.PauseTask(task=task.id)
    run.finish("stopped", work=saved(run))
    yield cli("status")
    assert runtime.run.session_id == "s1"


@scenario(Remedy.RESUME_RUNTIME)
def paused_runtime(store, runtime, cli):
    cli("runtime pause a")
    task = store.submit()
    yield cli(f"task get {task.id}")
    assert runtime.runs


@scenario(Remedy.RAISE_TASK_CAP)
def task_at_its_cap(store, runtime, cli):
    store.submit()
    run = runtime.run.start("s1")
    cli("workspace pause --now")
    run.finish("stopped", work=saved(run), usage={"input_tokens": 500})
    cli("agent update coder --task-tokens 100")
    cli("workspace resume")
    yield cli("status")
    assert runtime.run.session_id == "s1"


@scenario(Remedy.RAISE_ISSUE_CAP)
def issue_at_its_cap(store, runtime, cli):
    issue = store.file_issue(assignee="coder", budget={"tasks": 1})
    runtime.run.complete(work=saved(runtime.run))
    store.comment(issue, "Also this.")
    yield cli("issue get 1")
    assert runtime.runs


def _spend_and_wait(store, runtime):
    store.submit()
    runtime.run.complete(work=saved(runtime.run), usage={"cost_usd": 2.504})
    store.submit()
    assert not runtime.runs


@scenario(Remedy.RAISE_AGENT_CAP)
def agent_at_its_daily_cap(store, runtime, cli):
    cli("agent update coder --daily-cost 1")
    _spend_and_wait(store, runtime)
    yield cli("status")
    assert runtime.runs


@scenario(Remedy.RAISE_WORKSPACE_CAP)
def workspace_at_its_daily_cap(store, runtime, cli, diagnose):
    cli("workspace update default --daily-cost 1")
    _spend_and_wait(store, runtime)
    yield diagnose(1)
    assert runtime.runs


@scenario(Remedy.LIFT_HOLDS)
def signed_in_again(store, runtime, cli):
    store.agent("coder", max_concurrent=1)
    store.submit()
    store.submit()
    runtime.run.fail(cause="auth")
    yield cli("inbox list --kind runtime_held")
    assert runtime.runs
    assert not store.inbox("runtime_held")


@scenario(Remedy.LIFT_HOLDS)
def quota_bought(store, runtime, cli):
    store.agent("coder", wait_for_quota=True)
    store.submit()
    runtime.run.start("s1").fail(cause="quota", work=saved(runtime.run))
    yield cli("inbox list")
    assert runtime.run.session_id == "s1"
    assert not store.inbox()


@scenario(Remedy.FORGET_RUNTIME)
def laptop_that_stays_shut(store, runtime, cli):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    store.submit()
    saved(runtime.run.start("s1"))
    other = store.runtime("b")
    runtime.die()
    yield cli("status")
    assert other.run.session_id == "s1"
    assert other.run.files.checkpoints


@scenario(Remedy.START_RUNTIME)
def no_runtime(workspace):
    workspace.agent()
    task = workspace.submit()

    def run(arguments):
        # The machine that is to work has been given the address and a runtime's token.
        env = small_environment(workspace.programs, workspace.folder / "home")
        workspace.spawn(
            "runtime",
            [TASKYARD, *arguments],
            env=env | {"TASKYARD_TOKEN": workspace.runtime_token},
        )

    yield workspace.task(task.id).standing.action.command, run
    eventually(lambda: workspace.task(task.id), lambda found: word(found) == "completed")


@scenario(Remedy.CREATE_AGENT)
def no_agent(store, runtime, cli, diagnose):
    cli("agent delete coder")
    cli("agent delete reviewer")
    yield diagnose(1)
    assert "Nothing is wrong" in diagnose(0)


@scenario(Remedy.CONFINE_AGENT)
def unconfined_agent(store, diagnose):
    store.runtime(capabilities=["files", "sandbox"])
    yield diagnose(0)
    assert "Not sandboxed: reviewer." in diagnose(0)


@scenario(Remedy.RETRY_STEP)
def cancelled_step(store, runtime, cli):
    store.run_workflow([{"id": "build"}])
    run = runtime.run.start("s1")
    cli("step cancel 1 build")
    run.finish("stopped", work=saved(run))
    yield cli("step get 1 build")
    assert runtime.run.session_id == "s1"


@scenario(Remedy.DISMISS_ITEM)
def fault_that_no_command_mends(store, runtime, cli):
    runtime.beat(fault="find is not on the runtime's PATH; install it.")
    yield cli("inbox list")
    assert not store.inbox()


@scenario(Remedy.SIGN_IN)
def unknown_token(store, cli, monkeypatch):
    monkeypatch.delenv("TASKYARD_TOKEN")
    Profile(server="127.0.0.1:7600", token="forgotten-by-the-server").save()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(MEMBER.encode())))
    yield cli("status", 1)
    assert "Workspace default" in cli("status")
