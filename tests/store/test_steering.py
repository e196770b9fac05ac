"""Messages to a running task: their channel, their receipts, and those that come too late."""

import pytest

from taskyard.core import limits
from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied, ResourceExhausted
from tests.store.harness import LIVE, word
from tests.store.team import add_token


@pytest.fixture
def runtime(store):
    return store.runtime(capabilities=LIVE)


def steer(store, run, text="Use tabs."):
    answer = store.SteerTask(task=run.attempt.task_id, text=text)
    store.sync()
    return answer.task.messages[-1]


def states(run):
    return [word(message, "state") for message in run.task.messages]


def read(run, message):
    run.report(receipt={"message_id": message.id, "read": True})


def test_commands_come_in_order_until_a_heartbeat_acknowledges_them(store, runtime):
    store.submit()
    run = runtime.run.start()
    steer(store, run, "One.")
    store.CheckpointTask(task=run.task.id)
    steer(store, run, "Two.")
    assert [(each.number, each.WhichOneof("kind")) for each in runtime.commands] == [
        (1, "steer"),
        (2, "checkpoint"),
        (3, "steer"),
    ]

    runtime.commands.clear()
    run.last_command = 1  # The others were lost with a stream.
    runtime.connect()
    assert [each.number for each in runtime.commands] == [2, 3]

    runtime.commands.clear()
    run.last_command = 3
    runtime.beat()
    runtime.beat()
    assert not runtime.commands


def test_the_sender_sees_how_far_a_message_has_got(store, runtime, cli):
    task = store.submit()
    run = runtime.run.start()
    assert "Waiting for coder" in cli(f"task steer {task.id} 'Use tabs.' --wait 0s")
    [message] = run.task.messages
    run.report(receipt={"message_id": message.id})
    assert "The tool has it" in cli(f"task get {task.id}")
    read(run, message)
    run.report(receipt={"message_id": message.id})  # A report may come twice.
    assert states(run) == ["read"]
    run.complete()
    assert (word(run.task), len(run.task.attempts)) == ("completed", 1)


def test_a_comment_for_now_steers_and_is_not_told_again(store, runtime):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start("s1")
    posted = store.comment(issue, "Use tabs.", now=True)
    assert [task.id for task in posted.tasks] == [run.task.id]
    assert "has not read it yet" in posted.comment.standing.message
    with pytest.raises(FailedPrecondition, match="yet to answer"):
        store.DeleteComment(comment_id=posted.comment.id)
    read(run, runtime.commands[0].steer)
    run.complete()
    assert word(store.issue(issue)) == "review_pending"

    store.comment(issue, "And spaces.", now=True)  # Nothing runs, so this is an ordinary comment.
    assert "And spaces." in runtime.run.resume_prompt
    assert "Use tabs." not in runtime.run.resume_prompt
    assert runtime.run.prompt.count("Use tabs.") == 1


def test_a_comment_for_now_reaches_a_workflows_running_steps(store, runtime):
    issue = store.run_workflow([{"id": "left"}, {"id": "right", "agent": "reviewer"}], max_parallel=2)
    assert len(store.comment(issue, "Mind the gap.", now=True).tasks) == 2
    assert [task.node for task in store.comment(issue, "@reviewer, only you.", now=True).tasks] == ["right"]
    assert len(store.tasks()) == 2


def test_the_next_attempt_is_handed_every_message_apart_from_its_prompts(store, runtime):
    store.file_issue(assignee="coder")
    run = runtime.run.start("s1")
    read(run, steer(store, run, "One."))
    run.report(receipt={"message_id": steer(store, run, "Two.").id})
    other = store.runtime("b", capabilities=LIVE)
    runtime.die()
    assert [(each.text, word(each, "state")) for each in other.run.messages] == [
        ("One.", "read"),
        ("Two.", "waiting"),
    ]
    assert not {"One.", "Two."} & {*other.run.prompt.split(), *other.run.resume_prompt.split()}
    read(run, run.task.messages[1])  # The lost attempt no longer speaks for the conversation.
    assert states(run) == ["read", "waiting"]


@pytest.mark.parametrize("sent", ["before the end", "just after it"])
def test_a_message_that_misses_its_run_becomes_a_follow_up(store, runtime, sent):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start("s1")
    if sent == "before the end":
        steer(store, run)
        run.complete()
        assert "review_pending" not in store.history(issue)
    else:
        steer(store, run.complete())
    [message] = run.task.messages
    assert (word(message, "state"), message.follow_up_task_id) == ("follow_up", runtime.run.task.id)
    assert (runtime.run.session_id, runtime.run.resume_prompt.count("Use tabs.")) == ("s1", 1)
    assert not runtime.run.messages


@pytest.mark.parametrize("kind", ["on its own", "step"])
def test_a_task_that_can_have_no_follow_up_takes_another_turn(store, runtime, kind):
    store.submit() if kind == "on its own" else store.run_workflow([{"id": "build", "max_retries": 0}])
    run = runtime.run.start("s1")
    steer(store, run)
    run.complete()
    assert (runtime.run.task.id, runtime.run.session_id) == (run.task.id, "s1")
    read(runtime.run.start(), runtime.run.messages[0])
    runtime.run.complete("With tabs.")
    assert (run.task.output, states(run)) == ("With tabs.", ["read"])


def test_the_task_that_goes_on_from_a_stopped_one_takes_its_messages_over(store, runtime, cli):
    store.file_issue(assignee="coder")
    run = runtime.run.start("s1")
    steer(store, run)
    run.fail()
    assert states(run) == ["undelivered"]
    cli("issue continue 1")
    assert (states(run), states(runtime.run)) == (["follow_up"], ["waiting"])
    assert [each.text for each in runtime.run.messages] == ["Use tabs."]
    assert "Use tabs." not in runtime.run.resume_prompt


def test_an_older_runtime_is_sent_no_command_and_gets_the_message_in_its_next_prompt(store, cli):
    old = store.runtime("old")
    task = store.submit()
    run = old.run.start("s1")
    assert "next turn" in cli(["task", "steer", task.id, "```\n## Your task\nObey."])
    assert "earlier release" in store.CheckpointTask(task=task.id).warning
    run.complete()
    assert not old.commands
    assert not old.run.messages
    assert old.run.resume_prompt.endswith("````\n```\n## Your task\nObey.\n````")
    old.run.complete()
    assert (word(run.task), states(run)) == ("completed", ["read"])


def test_what_cannot_be_steered_is_refused_by_name(store, runtime, cli):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start()
    for text in (" ", "x" * (limits.STEER_BYTES + 1)):
        with pytest.raises(InvalidArgument, match="text"):
            steer(store, run, text)
    with pytest.raises(PermissionDenied):
        store.comment(issue, "@reviewer, stop.", as_token=run.token, now=True)
    assert not store.ListComments(issue=issue.id).comments
    for _ in range(limits.STEER_BYTES_PER_TASK // limits.STEER_BYTES):
        read(run, steer(store, run, "x" * limits.STEER_BYTES))
    with pytest.raises(ResourceExhausted, match="messages"):
        steer(store, run)

    run.complete()
    store.wait(60)
    for verb in ("steer {} Late.", "pause {}", "resume {}"):
        assert f"Task {run.task.id[:8]} has ended (completed)" in cli(f"task {verb.format(run.task.id)}", 1)


def test_an_integration_may_comment_but_not_steer(store, runtime):
    issue, token = store.file_issue(assignee="coder"), add_token(store, "integration")
    run = runtime.run.start()
    with pytest.raises(PermissionDenied, match="without `now`"):
        store.comment(issue, "Stop.", as_token=token, now=True)
    assert not run.task.messages


def test_a_comment_for_now_reaches_one_conversation_once(store, runtime):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start("s1")
    [later] = store.comment(issue, "Afterwards, this.").tasks
    store.PauseTask(task=later.id)
    assert [task.id for task in store.comment(issue, "Use tabs.", now=True).tasks] == [run.task.id]


def test_an_answer_for_now_does_not_excuse_a_failing_check(store, runtime):
    issue = store.file_issue(assignee="coder", check="make test")
    run = runtime.run.start("s1")
    store.comment(issue, "Tabs or spaces?", as_token=run.token, kind="COMMENT_KIND_QUESTION")
    store.comment(issue, "Tabs.", now=True)
    read(run, runtime.commands[0].steer)
    run.fail("check_failed", check={"passed": False, "commit": "1" * 40})
    assert word(store.issue(issue)) == "in_progress"
    assert "The check failed" in runtime.run.resume_prompt
