"""A machine that cannot work, and a pause that stops live runs, through real runtimes."""

from taskyard.v1 import inbox_pb2, task_pb2
from taskyard.v1.status_pb2 import GetStatusRequest
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

SIGNS_IN_BY_HOME = """
    if not (Path.home() / "signed-in").exists():
        say(json.dumps({"type": "error", "cause": "auth", "text": "Sign in first."}))
        fail()
    gate()
    write("done.txt", "done")
"""


def test_a_signed_out_runtime_fails_no_task_and_works_again_once_it_is_signed_in(workspace):
    script = workspace.agent("coder", SIGNS_IN_BY_HOME)
    healthy, broken = workspace.runtime("a", slots=1), workspace.runtime("b", slots=1)
    (healthy.home / "signed-in").touch()
    in_repository = [{"url": str(workspace.repository())}]
    tasks = [workspace.submit(repositories=in_repository) for _ in range(3)]

    [item] = eventually(workspace.inbox)
    assert item.kind == inbox_pb2.INBOX_KIND_RUNTIME_HELD
    assert item.title == "command is not signed in on runtime b"
    runtimes = workspace.client.status.GetStatus(GetStatusRequest()).runtimes
    assert [runtime.free_disk_bytes > 0 for runtime in runtimes] == [True, True]

    (broken.home / "signed-in").touch()
    Terminal(workspace)(item.command.removeprefix("taskyard "))
    script.wait_at(count=2)
    script.open()
    assert {workspace.finished(task.id).status for task in tasks} == {task_pb2.TASK_STATUS_COMPLETED}


def test_a_task_leaves_a_runtime_that_lacks_its_program(workspace):
    workspace.create_agent("coder", provider="command", command=["only-on-a"])
    folder = workspace.folder / "more-programs"
    workspace.runtime("b")
    workspace.runtime("a", env={"PATH": f"{workspace.programs}:{folder}"})
    folder.mkdir()
    (folder / "only-on-a").write_text("#!/bin/sh\necho Done.\n")
    (folder / "only-on-a").chmod(0o755)

    tasks = [workspace.submit() for _ in range(2)]

    finished = [workspace.finished(task.id) for task in tasks]
    assert [task.status for task in finished] == [task_pb2.TASK_STATUS_COMPLETED] * 2
    assert sorted(len(task.attempts) for task in finished)[-1] == 2


def test_pausing_now_ends_the_tool_and_resuming_continues_its_session_and_files(workspace):
    script = workspace.agent(
        "coder",
        """
        session()
        if run == 1:
            write("half.txt", "half")
            gate()
        note("found", read("half.txt"))
        """,
    )
    workspace.runtime()
    taskyard, task = (
        Terminal(workspace),
        workspace.submit(repositories=[{"url": str(workspace.repository())}]),
    )
    first = script.wait_at()

    taskyard("workspace pause --now")
    eventually(lambda: workspace.task(task.id).attempts[0].HasField("exit_time"))
    assert not first.alive
    assert "half.txt" in taskyard(f"task diff {task.id}").out

    taskyard("workspace resume")
    task = workspace.finished(task.id)
    assert [attempt.status for attempt in task.attempts] == [
        task_pb2.ATTEMPT_STATUS_RELEASED,
        task_pb2.ATTEMPT_STATUS_COMPLETED,
    ]
    assert (script.runs[1].resumed, script.runs[1].notes) == (task.attempts[0].session_id, {"found": "half"})
