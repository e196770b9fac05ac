"""Steering, pausing and looking into a run, on real runtimes."""

from taskyard.core import messages
from taskyard.v1 import task_pb2 as tasks
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


def test_a_run_is_seen_steered_paused_and_resumed_elsewhere(workspace):
    first, terminal = workspace.runtime("a", slots=1), Terminal(workspace)
    script = workspace.agent(
        source="""
        session()
        note("found", read("shed.txt"))
        write("shed.txt", f"coat {run}\\n")
        gate()
        result("Painted.")
        """
    )
    app = workspace.repository()
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(app)}])
    task_id = script.wait_at().task_id
    assert "+coat 1" in terminal("issue diff", issue.number).out

    workspace.client.live.steer(task_id, "Make it green.")
    steered = script.wait_at(count=2)
    assert (steered.attempt, steered.resumed) == (1, workspace.task(task_id).session_id)
    assert steered.prompt.count("Make it green.") == 1
    assert not script.runs[0].alive
    assert "+coat 2" in terminal("task diff", task_id).out

    paused = workspace.client.live.pause(task_id)
    assert not steered.alive
    assert paused.work.repositories[0].snapshot_commit  # Nothing was committed for the agent.
    assert workspace.client.live.steer(task_id, "With a red door.").state == messages.WAITING
    first.kill()
    workspace.runtime("b")
    terminal("runtime pause a")
    terminal("task resume", task_id)
    resumed = script.wait_at(count=3)
    assert resumed.notes["found"] == "coat 2\n"
    assert (resumed.prompt.count("Make it green."), resumed.prompt.count("With a red door.")) == (0, 1)
    script.open()
    task = workspace.finished(task_id)
    assert [each.status for each in task.attempts] == [
        tasks.ATTEMPT_STATUS_RELEASED,
        tasks.ATTEMPT_STATUS_COMPLETED,
    ]
    assert [each.state for each in task.messages] == [messages.READ] * 2


def test_during_the_check_the_diff_is_the_work_and_a_message_is_followed_up(workspace):
    workspace.runtime()
    script, terminal = workspace.agent(source="session(); write('shed.txt', 'green')"), Terminal(workspace)
    began, gate = workspace.folder / "began", workspace.folder / "gate"
    check = f"touch litter {began}; until test -e {gate}; do sleep 0.05; done"
    app = workspace.repository()
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(app)}], check=check)
    eventually(began.exists)

    shown = terminal("issue diff", issue.number).out
    assert "+green" in shown
    assert "litter" not in shown
    workspace.client.live.steer(script.runs[0].task_id, "With a red door.", wait=0)
    gate.touch()
    assert script.wait_for_run(2).prompt.count("With a red door.") == 1
    assert workspace.settled(issue.id).check_result.passed
