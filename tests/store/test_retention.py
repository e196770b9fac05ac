"""Deleting old history, which happens only if the operator asks for it."""

from datetime import timedelta

import pytest

from taskyard.core import times
from tests.store.harness import work


@pytest.fixture
def age(store, monkeypatch):
    """Lets days pass under a retention of ten, and sweeps."""
    monkeypatch.setattr(store.settings, "history_retention", timedelta(days=10))

    def age(days):
        store.wait(days * times.DAY // times.SECOND)
        store.sweep()

    return age


def bodies(store, **thread):
    return [comment.body for comment in store.ListComments(**thread).comments]


def test_by_default_everything_is_kept(store, runtime):
    store.submit()
    runtime.run.complete()
    store.skew += 1000 * times.DAY
    store.sweep()
    assert len(store.tasks()) == 1


def test_a_task_goes_counting_from_its_end_unless_the_inbox_still_names_it(store, runtime, age):
    store.agent("coder", paused=True)
    store.submit()
    age(11)
    store.agent("coder")
    store.sync()
    runtime.run.complete()
    failed = store.submit()
    runtime.run.start().fail()
    age(9)
    assert len(store.tasks()) == 2
    age(2)
    assert [task.id for task in store.tasks()] == [failed.id]
    store.MarkInboxItems(all=True)
    age(0)
    assert (store.tasks(), list(store.ListInboxItems().items)) == ([], [])


def test_an_issue_keeps_what_a_follow_up_needs_until_it_is_archived(store, runtime, age):
    issue = store.file_issue(assignee="coder")
    runtime.run.start("s1").complete("First.", work=work("1" * 40))
    store.comment(issue, "More.")
    runtime.run.complete("Second.", work=work("2" * 40))
    age(11)
    assert len(store.tasks()) == 2
    store.ApproveIssue(issue=issue.id)
    age(0)
    assert (len(store.tasks()), bodies(store, issue=issue.id)[:2]) == (1, ["More.", "Second."])

    store.comment(issue, "And this.")
    assert runtime.run.session_id == "s1"
    runtime.run.complete("Third.")
    store.ArchiveIssue(issue=issue.id)
    age(11)
    assert store.tasks() == []
    assert not {"More.", "Second.", "Third."} & set(bodies(store, issue=issue.id))


def test_a_chat_keeps_its_latest_exchange(store, runtime, age):
    store.CreateChat(chat={"name": "talk", "agent": "coder"})
    for text in ("One", "Two"):
        store.CreateComment(chat="talk", body=text)
        store.sync()
        runtime.run.complete(f"{text} done")
    age(11)
    assert bodies(store, chat="talk") == ["Two", "Two done"]


def test_firings_go_but_not_those_of_open_work(store, runtime, age):
    for name, mode in (("lone", "AUTOPILOT_MODE_RUN"), ("filed", "AUTOPILOT_MODE_ISSUE")):
        store.CreateAutopilot(autopilot={"name": name, "agent": "coder", "prompt": "x", "mode": mode})
        store.TriggerAutopilot(autopilot=name)
        store.sync()
        runtime.run.complete()
    age(11)
    assert [len(store.ListAutopilotRuns(autopilot=name).runs) for name in ("lone", "filed")] == [0, 1]


def test_work_that_a_rerun_set_aside_stays_reachable(store, runtime, age):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete(work=work("1" * 40))
    store.RerunIssue(issue=issue.id)
    store.sync()
    runtime.run.complete(work=work("2" * 40))
    store.ApproveIssue(issue=issue.id)
    age(11)
    assert len(store.tasks()) == 2
