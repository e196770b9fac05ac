"""Sub-issues: splitting an issue, sharing its budget, and waking its agent."""

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from tests.store.harness import word
from tests.store.night import CAPABLE, approve, finish, given, run_on, running, waits


@pytest.fixture
def runtime(store):
    store.agent("coder", max_concurrent=50)
    return store.runtime(capabilities=CAPABLE, slots=50)


@pytest.fixture
def parent(store, runtime):
    return store.file_issue("Build it all", assignee="coder")


def split(store, run, count, **fields):
    wanted = {"title": "A part", "parent": run.task.issue_number, **fields}
    return [store.CreateIssue(run.token, issue=wanted).issue for _ in range(count)]


def test_an_agent_splits_its_issue_and_is_woken_once_with_the_parts(store, runtime, parent):
    one, two, dropped = split(store, runtime.run, 3)
    assert waits(store, one)[1].startswith("It waits for the agent of issue 1 to end its turn")
    finish(runtime, parent, "scaffold")

    waiting = store.issue(parent)
    assert (word(waiting), waiting.settled, store.inbox()) == ("in_progress", False, [])
    assert waiting.standing.message == "It waits for its sub-issues 2, 3 and 4 to be completed."
    assert [given(run) for run in runtime.runs] == [["scaffold"]] * 3
    assert "one part of issue 1" in runtime.runs[0].prompt

    for child, name in ((one, "one"), (two, "two"), (dropped, "bad")):
        finish(runtime, child, name, f"I made {name}.")
    approve(store, one)
    approve(store, two)
    assert running(store, runtime) == []
    store.ArchiveIssue(issue=dropped.id)
    store.sync()

    woken = finish(runtime, parent, "whole")
    assert (woken.session_id, given(woken)) == ("session-1", ["one", "two"])
    assert "I made two" in woken.resume_prompt
    assert "Issue 4 was archived unfinished" in woken.resume_prompt
    store.ArchiveIssue(issue=one.id)
    assert (running(store, runtime), word(store.issue(parent))) == ([], "review_pending")
    assert len(store.tasks(issue=parent.id)) == 2
    assert [each.number for each in store.ListIssues(filter={"parent": "1"}).issues] == [3]


def test_sub_issues_that_end_during_the_parents_turn_wake_it_after_that(store, runtime, parent):
    for _ in range(2):
        store.ArchiveIssue(issue=split(store, runtime.run, 1)[0].id)
    assert len(store.tasks(issue=parent.id)) == 1
    finish(runtime, parent, "scaffold")
    finish(runtime, parent, "whole")
    assert (len(store.tasks(issue=parent.id)), word(store.issue(parent))) == (2, "review_pending")


def test_sub_issues_at_any_depth_spend_the_parents_budget_whoever_files_them(store, runtime):
    top = store.file_issue(budget={"tokens": 100})
    store.file_issue(parent=1)
    store.file_issue(parent=2, assignee="coder", budget={"tokens": 5000})
    runtime.run.complete(usage={"input_tokens": 150})
    late = store.file_issue(parent=1, assignee="coder")

    assert store.issue(top).caused_usage.input_tokens == 150
    assert waits(store, late)[0] == "budget"
    assert waits(store, late)[1].startswith("Issue 1")
    store.UpdateIssue(issue={"id": top.id, "budget": {"tokens": 500}})
    assert running(store, runtime) == [4]


def test_an_agents_sub_issue_is_counted_once(store, runtime, parent):
    split(store, runtime.run, 1)
    finish(runtime, parent, "scaffold")
    runtime.run.complete(usage={"input_tokens": 7})
    assert store.issue(parent).caused_usage.input_tokens == 7


def test_a_split_may_be_wider_than_a_chain_but_not_endless(store, runtime, parent):
    children = split(store, runtime.run, 30)
    finish(runtime, parent, "scaffold")
    assert len(runtime.runs) == 30
    run = run_on(runtime, children[0])
    with pytest.raises(FailedPrecondition, match="30 sub-issues since a person last took part"):
        split(store, run, 1)
    with pytest.raises(PermissionDenied, match="only the issue that it works on"):
        split(store, run, 1, parent=1)
    assert store.CreateComment(run.token, body="@reviewer is this right?").tasks


def test_nesting_is_bounded_and_makes_no_cycle(store):
    for parent in range(6):
        store.file_issue(parent=parent)
    with pytest.raises(InvalidArgument, match="nest at most 5 deep"):
        store.file_issue(parent=6)
    with pytest.raises(InvalidArgument, match="1 -> 2 -> 3 -> 1"):
        store.UpdateIssue(issue={"number": 1, "parent": 3})


def test_a_parent_names_a_stopped_sub_issue_and_goes_on_when_that_is_taken_from_it(
    store, runtime, parent, cli
):
    split(store, runtime.run, 1)
    finish(runtime, parent, "scaffold")
    runtime.run.start().fail()
    standing = store.issue(parent).standing
    assert standing.message == "It waits for its sub-issue 2, which has stopped: It broke."
    assert standing.action.command == "taskyard issue continue 2"

    cli("issue update 2 --parent ''")
    assert "no longer a sub-issue" in run_on(runtime, parent).resume_prompt


def test_a_cancelled_parent_is_not_woken_and_can_be_continued(store, runtime, parent):
    [child] = split(store, runtime.run, 1)
    finish(runtime, parent, "scaffold")
    store.CancelIssue(issue=parent.id)
    finish(runtime, child, "part")
    approve(store, child)
    assert (running(store, runtime), word(store.issue(parent))) == ([], "todo")

    store.ContinueIssue(issue=parent.id)
    store.sync()
    assert given(runtime.run) == ["part"]


def test_a_failing_check_does_not_send_back_an_agent_that_has_split_its_issue(store, runtime):
    store.file_issue(assignee="coder", check="make test")
    split(store, runtime.run, 1)
    runtime.run.start().fail("check_failed", check={"passed": False, "commit": "1" * 40})
    assert running(store, runtime) == [2]
