"""One runtime, and tools that do not behave."""

import hashlib
import sys

import psutil
import pytest

from taskyard.core import limits
from taskyard.v1 import log_pb2, repository_pb2, task_pb2
from tests.support.processes import is_alive
from tests.support.waiting import eventually

STUBBORN_FAMILY = """
    if "stubborn" in prompt:
        holds_stdout = subprocess.Popen(["sleep", "600"])
        escape = "(setsid sh -c 'trap \\"\\" TERM; echo $$; exec sleep 600' &)"
        escaped = subprocess.Popen(["sh", "-c", escape], stdout=subprocess.PIPE)
        note("family", [os.getpid(), holds_stdout.pid, int(escaped.stdout.readline())])
        write("begun.txt", "half done")
        gate()
    result("Done.")
"""

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")


def texts(workspace, task, kind):
    return [entry.text for entry in workspace.log(task.id) if entry.kind == kind]


@on_linux
def test_a_cancel_ends_every_process_keeps_the_work_and_frees_the_slot(workspace):
    workspace.runtime(slots=1)
    script = workspace.agent("coder", STUBBORN_FAMILY)
    stubborn, following = workspace.submit(prompt="Be stubborn."), workspace.submit()
    family = script.wait_at().notes["family"]

    workspace.client.tasks.CancelTask(task_pb2.CancelTaskRequest(task=stubborn.id))

    script.wait_for_run(2)
    assert not any(map(is_alive, family))
    assert workspace.finished(following.id).output == "Done."
    cancelled = workspace.task(stubborn.id)
    assert cancelled.status == task_pb2.TASK_STATUS_CANCELLED
    assert [file.path for file in cancelled.work.repositories[0].task_changes.files] == ["begun.txt"]


@on_linux
def test_a_timeout_ends_every_process_before_the_retry(make_cluster):
    workspace = make_cluster().workspace()  # a scheduler judges nothing in its first offline window
    workspace.runtime(slots=1)
    source = STUBBORN_FAMILY.replace('"stubborn" in prompt', "attempt == 1")
    script = workspace.agent("coder", source, run_timeout={"seconds": 3})
    task = workspace.submit()
    family = script.wait_at().notes["family"]

    script.wait_for_run(2)

    assert not any(map(is_alive, family))
    task = workspace.finished(task.id)
    assert task.attempts[0].failure_reason == task_pb2.FAILURE_REASON_TIMEOUT
    assert task.output == "Done."


def test_huge_and_broken_lines_are_kept_or_visibly_shortened_in_bounded_memory(workspace):
    runtime = psutil.Process(workspace.runtime().pid)
    script = workspace.agent(
        "coder",
        r"""
        for size in (100 << 10, 11 << 20, 40 << 20):
            say("x" * size)
        os.write(1, b"nul \0 and \xff\xfe here\n")
        gate()
        result("Done.")
        """,
    )
    sizes = [runtime.memory_info().rss]
    task = workspace.submit()

    def lines():
        sizes.append(runtime.memory_info().rss)
        return texts(workspace, task, log_pb2.LOG_KIND_TEXT)

    kept, long, longest, broken = eventually(lines, lambda lines: len(lines) == 4)
    script.open()

    assert kept == "x" * (100 << 10)
    assert long.endswith(f"[shortened from {11 << 20:,} bytes]")
    assert longest.endswith(f"[shortened from {40 << 20:,} bytes]")
    assert broken == "nul \ufffd and \ufffd\ufffd here"
    assert max(sizes) - sizes[0] < 40 * limits.MIB
    assert workspace.finished(task.id).output == "Done."


def test_a_flood_of_output_is_cut_at_the_limit_and_the_result_still_arrives(workspace):
    workspace.runtime()
    workspace.agent("coder", "for number in range(700): say(f'{number:<100000}')\nresult('Done.')")

    task = workspace.finished(workspace.submit().id)

    request = log_pb2.ListTaskLogRequest(task=task.id, from_end=True, page_size=3)
    last_line, notice, result = workspace.client.logs.ListTaskLog(request).entries
    assert int(last_line.text) + 1 == limits.LOG_BYTES_PER_ATTEMPT // 100_000
    assert "reached its limit of 64 MiB" in notice.text
    assert (result.text, task.output) == ("Done.", "Done.")


def test_the_largest_prompt_arrives_whole_at_a_tool_that_talks_before_it_reads(workspace):
    workspace.runtime()
    source = (
        "import hashlib, json, sys; print('x' * (256 << 10), flush=True); given = sys.stdin.buffer.read();"
        "start = given.index(b'--help'); digest = hashlib.sha256(given[start : start + (1 << 20)]);"
        "print(json.dumps({'type': 'result', 'text': digest.hexdigest()}))"
    )
    workspace.create_agent("coder", provider="command", command=[sys.executable, "-c", source])
    prompt = ('--help "it\'s" $(true) `x`\\\n' * limits.MIB)[: limits.PROMPT_BYTES - 1] + "."

    task = workspace.finished(workspace.submit(prompt=prompt).id)

    assert task.output == hashlib.sha256(prompt.encode()).hexdigest()


def test_a_tool_gets_only_granted_secrets_and_they_are_masked(workspace):
    secrets = {"GRANTED": "granted-dummy-value", "OTHERS": "others-dummy-value", "PRIVATE": "private-dummy"}
    workspace.runtime("a", "--allow-secret", "GRANTED", "--allow-secret", "OTHERS", env=secrets)
    script = workspace.agent(
        "coder",
        """
        say(dict(os.environ))
        value = os.environ["GRANTED"]
        os.write(1, b"split " + value[:9].encode())
        taskyard("agent", "list")
        say(value[9:])
        result(f"It is {value}.") if run == 1 else fail(f"Refused {value}.")
        """,
        secrets=["GRANTED", "PRIVATE"],
        env={"PLAIN": "plain", "OWN_KEY": "own-dummy-value"},
    )

    answered = workspace.finished(workspace.submit().id)
    failed = workspace.finished(workspace.submit().id)

    assert "own-dummy-value" not in str(workspace.log(answered.id))
    env = script.runs[0].env
    assert (env["GRANTED"], env["PLAIN"]) == (secrets["GRANTED"], "plain")
    assert not {secrets["OTHERS"], secrets["PRIVATE"], workspace.runtime_token} & set(env.values())
    assert answered.output == "It is ***."
    assert "Refused ***." in failed.failure_message
    log = "\n".join(entry.text for entry in workspace.log(answered.id))
    assert "split ***" in log
    assert "The secret PRIVATE is left out" in log
    assert "dummy" not in log
    assert env["TASKYARD_TOKEN"] not in log


def test_a_missing_tool_fails_its_task_alone(workspace):
    workspace.runtime(slots=1)
    workspace.create_agent("absent", provider="command", command=["no-such-tool"])
    workspace.agent("coder", "usage(10, 2); usage(5, 1); result('Done.')")

    failed = workspace.finished(workspace.submit("absent").id)
    following = workspace.finished(workspace.submit().id)

    assert failed.failure_cause == task_pb2.FAILURE_CAUSE_MISSING_TOOL
    assert failed.failure_message == "Cannot start no-such-tool: No such file or directory."
    assert len(failed.attempts) == 1
    assert (following.output, following.usage.input_tokens) == ("Done.", 15)
    assert following.usage.run_time.ToNanoseconds() > 0


@pytest.mark.parametrize(
    ("setup", "output", "complaint"),
    [
        ("echo installing; mkdir build; echo ready >build/state", "ready", ""),
        ("echo installing; echo no compiler >&2; exit 4", "", "exited with 4. installing\nno compiler"),
    ],
    ids=["passes", "fails"],
)
def test_a_set_up_command_runs_before_the_tool(workspace, setup, output, complaint):
    workspace.runtime()
    script = workspace.agent("coder", "result(read('build/state').strip())")
    record = {"name": "project", "url": str(workspace.repository()), "setup": setup}
    workspace.client.repositories.CreateRepository(repository_pb2.CreateRepositoryRequest(repository=record))

    task = workspace.finished(workspace.submit(repositories=[{"name": "project"}]).id)

    assert task.output == output
    assert task.failure_message.endswith(complaint)
    assert (task.failure_cause == task_pb2.FAILURE_CAUSE_SETUP) == bool(complaint) == (not script.runs)
    assert not complaint or task.failure_message in texts(workspace, task, log_pb2.LOG_KIND_NOTICE)
    assert "installing" in texts(workspace, task, log_pb2.LOG_KIND_STDERR)


@on_linux
def test_what_a_set_up_command_leaves_running_is_gone_before_the_tool_starts(workspace):
    workspace.runtime()
    command = ["sh", "-c", 'kill -0 "$(cat server)" && echo running || echo gone']
    workspace.create_agent("coder", provider="command", command=command)
    setup = "trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! >server"
    record = {"name": "project", "url": str(workspace.repository()), "setup": setup}
    workspace.client.repositories.CreateRepository(repository_pb2.CreateRepositoryRequest(repository=record))

    assert workspace.finished(workspace.submit(repositories=[{"name": "project"}]).id).output == "gone"


def test_a_silent_tool_times_out_with_its_last_action_and_a_slow_one_lives(make_cluster):
    workspace = make_cluster(stall_timeout="2s").workspace()
    workspace.runtime()
    workspace.agent("silent", "say('Compiling the world')\nif attempt == 1: gate()")
    slow_script = workspace.agent(
        "slow", "while not (folder / 'gates/gate').exists(): say('.'); time.sleep(0.1)"
    )
    slow = workspace.submit("slow")
    slow_script.wait_for_run()

    stalled = workspace.finished(workspace.submit("silent").id).attempts[0]
    slow_script.open()

    assert stalled.failure_reason == task_pb2.FAILURE_REASON_TIMEOUT
    assert stalled.failure_message.endswith("no activity for 2s. Its last action was: Compiling the world")
    assert [each.status for each in workspace.finished(slow.id).attempts] == [
        task_pb2.ATTEMPT_STATUS_COMPLETED
    ]
