"""Doing work from the command line."""

import json
import signal

import pytest

from tests.support.lab import TASKYARD
from tests.support.repository import Repository
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

DIAMOND = """
kind: Workflow
name: diamond
max_parallel: 2
approval: true
nodes:
  - {id: plan, agent: coder, review: {by: person}}
  - {id: api, agent: coder, needs: plan}
  - {id: docs, agent: coder, needs: plan}
  - {id: polish, agent: coder, needs: [api, docs]}
"""


@pytest.fixture
def taskyard(workspace):
    workspace.runtime(slots=4)
    return Terminal(workspace)


def test_run_shows_the_work_and_its_branch_reaches_another_clone(workspace, taskyard):
    project = workspace.repository()
    workspace.create_agent("absent", provider="codex")
    workspace.agent(
        "coder", "say('Working.'); usage(100, 20); write('greeting.txt', f'run {run}\\n'); result('Fixed.')"
    )
    clone = Repository(workspace.folder / "clone", files={})
    clone.git("pull", "--quiet", project, "main")

    printed = taskyard("run 'Fix the greeting' --repo .", cwd=project.path).out

    for words in (
        "coder, attempt 1 on a",
        "Working.\nFixed.\n",
        "is review_pending",
        "120 tokens",
        "1 file changed",
    ):
        assert words in printed
    assert "taskyard issue approve 1" in printed
    [task] = taskyard.json("task list")
    patch = taskyard("issue diff 1").out
    assert "-hello\n+run 1\n" in patch
    assert patch == taskyard("task diff", task["id"][:6]).out
    (workspace.folder / "patch").write_text(patch)
    clone.git("apply", "--check", workspace.folder / "patch")
    assert "+run 1" not in taskyard("issue diff 1 --stat").out

    branch = taskyard.json("issue checkout 1", cwd=clone.path)["branch"]
    assert (clone.git("branch", "--show-current"), (clone.path / "greeting.txt").read_text()) == (
        branch,
        "run 1\n",
    )
    taskyard("issue request-changes 1 Again.")
    taskyard("issue wait 1")
    taskyard("issue checkout 1", cwd=clone.path)
    assert (clone.path / "greeting.txt").read_text() == "run 2\n"

    clone.git("reset", "--quiet", "--hard", "HEAD~")
    mine = clone.commit({"mine.txt": "mine\n"})
    assert "--branch" in taskyard("issue checkout 1", cwd=clone.path, code=1).err
    taskyard("issue checkout 1 --branch theirs --no-switch", cwd=clone.path)
    assert (clone.git("rev-parse", "HEAD"), clone.show("theirs", "greeting.txt")) == (mine, "run 2")
    stranger = workspace.repository("stranger", {"other.txt": "other\n"})
    assert "git fetch" in taskyard("issue checkout 1", cwd=stranger.path, code=1).err

    taskyard("issue approve 1 --commit 0000000", code=1)
    assert taskyard.json("issue approve 1")["status"] == "ISSUE_STATUS_COMPLETED"
    assert [(row["agent"], row["usage"]["input_tokens"]) for row in taskyard.json("usage --by agent")] == [
        ("coder", "200")
    ]
    assert "Total: 2 tasks" in taskyard("usage").out


def test_exit_codes_tell_success_failure_cancellation_and_timeout_apart(workspace, taskyard):
    workspace.agent("good", "print('one\\ntwo\\x1b[2J\\n[bold]three'); result(f'{len(prompt)} bytes')")
    workspace.agent("bad", "fail('Out of ideas.')")
    workspace.agent("slow", "gate()")

    good = taskyard.json("task submit - --agent good", input="x" * 2**20)["id"]
    assert taskyard("task wait", good).out.startswith("1048576 bytes\n")
    assert taskyard.json("task wait --timeout 0", good)["status"] == "TASK_STATUS_COMPLETED"
    assert "one\ntwo\n[bold]three\n" in taskyard("task logs", good).out
    assert taskyard("task logs -f", good).out.startswith(taskyard("task logs", good).out)
    entries = taskyard.json("task logs", good)
    assert taskyard.json("task logs --tail 2", good) == entries[-2:]
    assert list(map(json.loads, taskyard("task logs -f --json", good).out.splitlines())) == entries
    assert "1 MiB" in taskyard("task submit - --agent good", input="x" * (2**20 + 1), code=2).err

    failure = taskyard("run Try --agent bad", code=1).out
    assert all(words in failure for words in ("agent_error", "Out of ideas.", "taskyard issue continue 1"))
    assert "issue continue 1" in taskyard("inbox list").out
    assert "nobody" in taskyard("run Try --agent nobody", code=1).err

    assert "taskyard issue wait 2" in taskyard("run Wait --agent slow --timeout 200ms", code=124).err
    [slow] = taskyard.json("task list --agent slow")
    taskyard("task wait --timeout 100ms", slow["id"], code=124)
    taskyard("issue wait 2 --timeout 100ms", code=124)
    assert taskyard.json("task update --priority -5", slow["id"])["priority"] == -5
    taskyard("task cancel", slow["id"])
    assert "cancelled" in taskyard("task wait", slow["id"], code=1).out
    assert "Attempts" in taskyard("task get", good).out
    taskyard("task delete", good)
    taskyard("task get", good, code=1)


def test_an_issue_shows_its_thread_and_execution_log_and_questions_get_answers(workspace, taskyard):
    coder = workspace.agent(
        "coder", "taskyard('ask', 'Which colour?') if run == 1 else None; result(f'Turn {run}.')"
    )
    workspace.agent("critic", "result('Looks [fine].')")
    taskyard("issue create Paint --description - ", input="The *whole* door.")
    taskyard("issue assign 1 coder")
    taskyard("issue wait 1")

    [question] = taskyard.json("inbox list --kind question")
    assert question["command"] in taskyard("issue wait 1").out
    taskyard("inbox read --all")
    assert "Nothing needs you" in taskyard("inbox list").err
    taskyard("inbox unread", question["id"][:8])
    assert "Sent to coder" in taskyard("inbox answer", question["id"][:8], "Teal.").out
    assert "Turn 2." in taskyard("issue wait 1 --follow").out
    assert "Teal." in coder.runs[1].prompt

    assert "nobody" in taskyard("issue comment 1", "- @critic and @nobody, look").err
    note = taskyard.json("issue comment 1 Typo --note")
    taskyard("comment update", note["id"], "--body", "For the record.")
    taskyard("issue wait 1")
    page = taskyard("issue get 1").out
    order = [
        "Issue 1: Paint",
        "The *whole* door.",
        "Which colour?",
        "Teal.",
        "- @critic",
        "Execution log",
        "mention",
    ]
    assert sorted(order, key=page.index) == order
    assert "Looks [fine]." in page
    assert "For the record." in taskyard("comment list --issue 1").out
    taskyard("comment delete", note["id"])
    assert "For the record." not in taskyard("issue get 1").out

    critics = taskyard.json("task list --agent critic")[0]["id"]
    assert taskyard.json("issue rerun 1 --task", critics)["agent"] == "critic"
    assert taskyard.json("issue update 1 --title Varnish --max-tasks 9")["budget"]["tasks"] == 9


def test_a_chat_streams_each_reply_once(workspace, taskyard):
    coder = workspace.agent("coder", "session(); say(f'Reply {run}.')")
    taskyard("chat create ideas --agent coder")

    assert "Reply 1." in taskyard("chat send ideas Hello --wait").out
    conversation = taskyard("chat open ideas", input="How?\n\nWhy?\n/quit\nUnsent\n").out

    assert [conversation.count(f"Reply {number}.") for number in (1, 2, 3)] == [1, 1, 1]
    assert coder.runs[2].resumed
    bodies = [message["body"] for message in taskyard.json("chat show ideas")]
    assert bodies == ["Hello", "Reply 1.", "How?", "Reply 2.", "Why?", "Reply 3."]


def test_a_workflow_is_followed_reviewed_and_steered(workspace, taskyard):
    coder = workspace.agent("coder", "say(f'Run {run}.')\nif run > 2: gate()")
    taskyard("apply -f -", input=DIAMOND)

    printed = taskyard("run 'Add search' --workflow diamond").out
    for words in (
        "plan   │ Run 1.",
        "plan   │ waiting_review",
        "○─╯  polish",
        "taskyard step approve 1 plan",
    ):
        assert words in printed

    taskyard("step reject 1 plan Shorter.")
    taskyard("issue wait 1")
    assert "Run 2." in taskyard("step logs 1 plan").out
    assert taskyard.json("step approve 1 plan")["status"] == "STEP_STATUS_DONE"
    coder.wait_at(count=2)
    taskyard("step cancel 1 api")
    coder.open()
    assert "taskyard issue resume 1" in taskyard("issue wait 1", code=1).out
    assert "├─✗  api     cancelled" in taskyard("step list 1").out

    taskyard("step retry 1 api")
    assert "is review_pending" in taskyard("issue wait 1 --follow").out
    assert {step["status"] for step in taskyard.json("step list 1")} == {"STEP_STATUS_DONE"}
    assert "✓─╯  polish" in taskyard("issue get 1").out
    assert "api, docs" in taskyard("step get 1 polish").out

    taskyard("issue create Planless")
    assert "error" in taskyard("issue start 2", code=1).out
    taskyard("issue update 2 --workflow diamond")
    assert taskyard.json("issue resume 2")["status"] == "ISSUE_STATUS_IN_PROGRESS"


def test_run_tells_of_waits_and_retries_and_outlasts_a_restart_of_the_scheduler(make_cluster):
    cluster = make_cluster(offline_after="45s")
    workspace = cluster.workspace()
    coder = workspace.agent("coder", "session(); say(f'Before {attempt}.'); gate(); say('After.')")
    first = workspace.spawn("first", [TASKYARD, "run", "Work"], ready="Waiting:")
    first.signal(signal.SIGINT)
    assert first.wait() == 130
    assert "taskyard issue wait 1 --follow" in first.log
    assert "taskyard issue cancel 1" in first.log
    second = workspace.spawn("second", [TASKYARD, "issue", "wait", "1", "--follow"])
    runtime = workspace.runtime()
    second.wait_for_line("Before 1.")

    cluster.scheduler.restart()
    runtime.restart()
    eventually(lambda: len(coder.runs) == 2)
    coder.open()

    assert second.wait() == 0
    order = ["Before 1.", "Attempt 1 ended (runtime_recovery)", "attempt 2 on a", "Before 2.", "After."]
    assert sorted(order, key=second.output.index) == order
    assert [second.output.count(words) for words in order] == [1] * len(order)
