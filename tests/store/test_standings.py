"""Every view says what a piece of work waits for, since when, and who acts next."""

import re

import pytest
from sqlalchemy import Engine, event

from taskyard.client import Client
from taskyard.core import times
from taskyard.v1.log_pb2 import WatchTaskLogResponse
from tests.store.harness import word

PERSON_REVIEWS = {"review": {"by": "REVIEWER_PERSON"}}


def told(record):
    assert record.standing.HasField("since_time")
    return record.standing.message, word(record.standing, "next_actor")


def listed(store):
    """The latest issue, which a list and a single read must describe alike."""
    issue = store.ListIssues().issues[0]
    assert issue.standing == store.issue(issue).standing
    return issue


def test_a_task_on_an_offline_runtime_says_that_nothing_runs(store, runtime):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    store.file_issue(assignee="coder")
    runtime.run.start()
    assert told(store.tasks()[0]) == ("coder is working on runtime a.", "agent")

    runtime.die()

    [task] = store.tasks()
    assert word(task) == "running"
    assert "runtime a, which is offline" in told(task)[0]
    assert told(listed(store)) == told(task) == (task.standing.message, "person")
    assert task.standing.since_time == store.GetRuntime(runtime="a").runtime.heartbeat_time


def test_a_failed_issue_says_so_though_it_is_todo(store, runtime):
    store.file_issue(assignee="coder")
    runtime.run.start().fail(message="The tool crashed.")
    issue = listed(store)
    assert word(issue) == "todo"
    assert "The tool crashed." in told(issue)[0]
    assert told(issue)[1] == "person"


def test_an_open_question_is_not_called_a_review(store, runtime):
    issue = store.file_issue(assignee="coder")
    store.comment(issue, "Which port?", runtime.run.start().token, kind="COMMENT_KIND_QUESTION")
    runtime.run.complete()
    store.MarkInboxItems(all=True)

    expected = ("It waits for the answer to coder's question: Which port?", "person")
    assert told(listed(store)) == told(store.ListComments(issue=issue.id).comments[0]) == expected
    assert listed(store).standing.action.name == "answer"


def test_a_comment_behind_a_live_run_says_that_it_has_not_been_read(store, runtime):
    issue = store.file_issue(assignee="coder")
    first = runtime.run.start()
    sent = store.comment(issue, "Also this.").comment
    assert told(sent) == (
        "coder has not read it yet. An earlier run of coder here has not ended yet.",
        "taskyard",
    )

    first.complete()
    runtime.run.start()
    assert told(store.GetComment(comment_id=sent.id).comment)[1] == "agent"
    runtime.run.complete()
    assert not store.GetComment(comment_id=sent.id).comment.HasField("standing")


def test_steps_and_their_issue(store, runtime):
    issue = store.run_workflow([{"id": "plan", **PERSON_REVIEWS}, {"id": "build", "needs": ["plan"]}])
    runtime.run.start()
    assert told(store.steps(issue)["plan"])[1] == "agent"
    assert told(store.steps(issue)["build"]) == ("Step build waits for plan.", "taskyard")

    runtime.run.complete()
    expected = ("Step plan waits for a person's review.", "person")
    assert told(store.steps(issue)["plan"]) == told(listed(store)) == expected

    store.ReviewStep(issue=issue.id, node="plan", decision="DECISION_APPROVE")
    store.sync()
    runtime.run.start().fail()
    assert "Step build failed, and is tried again at" in told(listed(store))[0]

    store.CancelStep(issue=issue.id, node="build")
    assert told(store.steps(issue)["build"])[1] == told(listed(store))[1] == "person"


def test_finished_work_has_no_standing(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete()
    assert told(listed(store)) == ("It waits for a person's review.", "person")
    store.ApproveIssue(issue=issue.id)
    assert not listed(store).HasField("standing")
    assert not store.tasks()[0].HasField("standing")


def test_stuck_work_reaches_the_inbox_once_for_each_cause_and_lapses_with_it(store, runtime):
    store.UpdateAgent(agent={"name": "coder", "paused": True})
    store.agent("reviewer", labels={"gpu": "yes"})
    for agent in ("coder", "coder", "coder", "reviewer"):
        store.submit(agent=agent)
    store.wait(120)
    store.wait(25 * 60)
    assert not store.inbox()

    store.wait(6 * 60)
    store.wait(3600)
    assert sorted(item.message for item in store.inbox("stuck")) == [
        "No online runtime with claude has the labels gpu=yes.",
        "The agent coder is paused.",
    ]

    store.UpdateAgent(agent={"name": "coder"}, update_mask={"paths": ["paused"]})
    store.sync()
    [item] = store.inbox("stuck")
    store.CancelTask(task=item.task_id)
    store.sync()
    assert not store.inbox()


def test_work_on_a_sleeping_laptop_is_stuck_until_it_wakes(store, runtime):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    store.submit()
    runtime.run.start()
    runtime.die()
    store.wait(120)
    store.wait(3600)
    assert "offline" in store.inbox("stuck")[0].message
    runtime.connect()
    assert not store.inbox()


def test_waiting_for_a_turn_is_not_being_stuck(store):
    store.runtime(slots=1)
    store.submit()
    waiting = store.submit()
    store.wait(120)
    store.wait(3600)
    assert not store.inbox("stuck")
    assert store.now - times.micros(store.task(waiting).standing.since_time) > times.HOUR


def test_watchers_of_a_task_hear_when_its_runtime_goes_and_returns(store, runtime):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    task = store.submit()
    runtime.run.start()
    runtime.die()
    runtime.connect()
    events = store.ListEvents(filter={"record_id": task.id}).events
    assert [each.message for each in events[-2:]] == ["Its runtime is offline.", "Its runtime is back."]


@pytest.mark.parametrize("method", ["ListIssues", "ListTasks", "GetStatus"])
def test_a_longer_list_takes_no_more_queries(store, method):
    runtime = store.runtime(slots=1)

    def queries_after_filing(count):
        for _ in range(count):
            issue = store.file_issue(assignee="coder", priority=1)
            store.comment(issue, "Which?", runtime.run.start().token, kind="COMMENT_KIND_QUESTION")
            runtime.run.complete()
        store.UpdateWorkspace(workspace={"paused": True})
        waiting = [store.file_issue(assignee="coder") for _ in range(count)]
        statements = []
        note = lambda *call: statements.append(call[2])  # noqa: E731
        event.listen(Engine, "before_cursor_execute", note)
        try:
            getattr(store, method)()
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        for issue in waiting:
            store.ArchiveIssue(issue=issue.id)
        store.UpdateWorkspace(workspace={}, update_mask={"paths": ["paused"]})
        return len(statements)

    assert queries_after_filing(2) == queries_after_filing(8) > 0


def test_the_command_line_shows_the_standing_in_every_view(store, runtime, cli):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    store.run_workflow([{"id": "build"}])
    task = runtime.run.start().task
    runtime.die()
    for view in (
        "issue list",
        "issue get 1",
        "task list",
        f"task get {task.id}",
        "step list 1",
        "step get 1 build",
        "status",
    ):
        assert re.search(r"runtime a, which is offline.*\(since .*; next: you\)", cli(view)), view


@pytest.mark.parametrize("lines", [[], [{"attempt": 1, "kind": "LOG_KIND_TEXT", "text": "Reading."}]])
def test_a_followed_log_says_that_its_runtime_is_offline(store, runtime, cli, monkeypatch, lines):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    task = store.submit()
    runtime.run.start()
    runtime.die()

    def watch_until_cancelled(*_, **__):
        yield WatchTaskLogResponse(status="TASK_STATUS_RUNNING", entries=lines)
        store.CancelTask(task=task.id)

    monkeypatch.setattr(Client, "watch_task", watch_until_cancelled)
    assert cli(f"task logs -f {task.id}").count("runtime a, which is offline") == 1


def test_a_comment_that_has_to_wait_is_not_called_sent(store, runtime, cli):
    store.file_issue(assignee="coder")
    runtime.run.complete()
    assert "Sent to coder" in cli("issue comment 1 First")
    said = cli("issue comment 1 Second")
    assert "Queued for coder" in said
    assert "An earlier run of coder here has not ended yet." in said
    assert "coder has not read it yet." in cli("issue get 1")
