"""Issues that come after others: waiting, starting from their work, and following it."""

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument, NotFound
from tests.store.harness import word
from tests.store.night import CAPABLE, approve, built_on, commit, finish, given, run_on, running, waits


@pytest.fixture
def runtime(store):
    return store.runtime(capabilities=CAPABLE)


@pytest.fixture
def first(store, runtime):
    return store.file_issue("Add the table", assignee="coder")


def test_an_issue_waits_for_all_its_blockers_and_starts_from_their_work(store, runtime, first):
    second = store.file_issue(assignee="coder")
    third = store.file_issue(assignee="coder", after=[1, 2, 1])
    assert waits(store, third) == ("blocked", "It waits for issues 1 and 2 to be completed.")

    finish(runtime, first, "a", "The table is called invoices.")
    finish(runtime, second, "b")
    approve(store, second)
    assert waits(store, third)[1] == "It waits for issue 1 to be completed. Issue 1 waits for a person."
    assert (store.issue(third).waiting_for, running(store, runtime)) == ([1], [])

    approve(store, first)
    assert given(runtime.run) == ["a", "b"]
    assert built_on(runtime.run) == {1: ("a", ""), 2: ("b", "")}
    assert "Add the table" in runtime.run.prompt
    assert "The table is called invoices." in runtime.run.prompt
    assert [each.number for each in store.issue(first).dependents] == [3]
    assert [word(each) for each in store.issue(third).unmerged_blockers] == ["completed"] * 2


def test_a_follow_up_is_not_given_the_same_work_again_nor_held_by_a_reopened_blocker(store, runtime, first):
    second = store.file_issue(assignee="coder", after=[1])
    finish(runtime, first, "a")
    approve(store, first)
    finish(runtime, second, "b")
    store.comment(first, "One more thing.")
    run_on(runtime, first).start()

    store.comment(second, "And a test.")

    assert (given(run_on(runtime, second)), built_on(run_on(runtime, second))) == ([], {1: ("a", "")})


def test_an_older_runtime_is_not_given_an_issue_that_builds_on_another(store):
    old = store.runtime()
    first, second = store.file_issue(assignee="coder"), store.file_issue(assignee="coder", after=[1])
    finish(old, first, "a")
    approve(store, first)
    assert "build on the work of another issue, as --after needs. On a: Upgrade" in waits(store, second)[1]


def test_a_stacked_issue_starts_at_the_review_and_follows_the_rework(store, runtime, first):
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    third = store.file_issue(assignee="coder", after=[2], stack=True)
    assert waits(store, second)[1] == "It waits for issue 1 to be ready for review."
    for issue, name in ((first, "a1"), (second, "b1"), (third, "c1")):
        finish(runtime, issue, name)
    approve(store, third)

    store.RequestIssueChanges(issue=first.id, feedback="Rename it.")
    assert running(store, runtime) == [1]
    finish(runtime, first, "a2")

    assert runtime.run.files.merge_only
    assert (given(runtime.run), built_on(runtime.run)) == (["a2"], {1: ("a2", "a1")})
    assert [item.issue_number for item in store.inbox("review")] == [1]
    finish(runtime, second, "b2")
    assert not store.issue(third).HasField("approval")
    assert built_on(finish(runtime, third, "c2")) == {2: ("b2", "b1")}
    assert sorted(item.issue_number for item in store.inbox("review")) == [1, 2, 3]
    assert (running(store, runtime), store.issue(third).work.commit) == ([], commit("c2"))


def test_rework_during_a_stacked_run_is_followed_once_before_the_review(store, runtime, first):
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    finish(runtime, first, "a1")
    store.comment(first, "Rename it.")
    finish(runtime, first, "a2")

    finish(runtime, second, "b1")
    assert [item.issue_number for item in store.inbox("review")] == [1]
    assert given(finish(runtime, second, "b1")) == ["a2"]  # This merge leaves the files as they were.

    assert (running(store, runtime), word(store.issue(second))) == ([], "review_pending")


def test_a_stacked_issue_does_not_start_from_work_that_waits_for_an_answer(store, runtime, first):
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    store.CreateComment(runtime.run.token, body="Which port?", kind="COMMENT_KIND_QUESTION")
    finish(runtime, first, "a1")
    assert waits(store, second)[0] == "blocked"
    store.comment(first, "Port 80.")
    assert running(store, runtime) == [1]
    finish(runtime, first, "a2")
    assert given(runtime.run) == ["a2"]


def test_a_stacked_issue_that_has_not_begun_waits_again_when_its_blocker_is_sent_back(store, runtime, first):
    store.agent("reviewer", paused=True)
    second = store.file_issue(assignee="reviewer", after=[1], stack=True)
    finish(runtime, first, "a1")
    assert waits(store, second)[0] == "paused"
    store.RequestIssueChanges(issue=first.id, feedback="Again.")
    store.agent("reviewer")
    assert running(store, runtime) == [1]


def test_a_rerun_starts_from_the_blockers_work_as_it_is_then(store, runtime, first):
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    store.RerunIssue(issue=second.id)
    finish(runtime, first, "a1")
    assert given(finish(runtime, second, "b1")) == ["a1"]

    store.RerunIssue(issue=second.id)
    store.sync()
    assert not store.issue(second).HasField("work")
    assert given(finish(runtime, second, "b2")) == ["a1"]

    store.UpdateIssue(issue={"id": second.id}, update_mask={"paths": ["after"]})
    store.RerunIssue(issue=second.id)
    store.sync()
    assert (given(runtime.run), built_on(runtime.run)) == ([], {})


def test_a_workflow_waits_builds_on_its_blocker_and_follows_it(store, runtime, first):
    nodes = [{"id": "build"}, {"id": "test", "needs": ["build"]}]
    second = store.run_workflow(nodes, {"after": [1], "stack": True}, approval=True)
    assert waits(store, second)[0] == "blocked"
    finish(runtime, first, "a1")
    assert given(finish(runtime, second, "build")) == ["a1"]
    test = finish(runtime, second, "test")
    assert (given(test), built_on(test)) == (["build"], {1: ("a1", "")})

    for version, earlier in (("a2", "a1"), ("a3", "a2")):
        store.comment(first, "Again.")
        finish(runtime, first, version)
        merge = finish(runtime, second, f"with {version}")
        assert (given(merge), built_on(merge)) == (["test", version], {1: (version, earlier)})
        assert (running(store, runtime), word(store.issue(second))) == ([], "review_pending")


def test_a_blocker_that_fails_is_named_until_it_goes_on(store, runtime, first):
    second = store.file_issue(assignee="coder", after=[1])
    runtime.run.start().fail(message="The disk is on fire.")

    sentence = "It depends on issue 1, which has stopped: The disk is on fire."
    [item] = store.inbox("blocked")
    assert waits(store, second) == ("blocked", sentence)
    assert (item.issue_number, item.message, item.command) == (2, sentence, "taskyard issue continue 1")
    store.wait(120)
    store.wait(3600)
    assert not store.inbox("stuck")

    store.ContinueIssue(issue=first.id)
    assert not store.inbox("blocked")


def test_archiving_a_blocker_holds_its_dependents_unless_it_was_completed(store, runtime, first):
    dropped = store.file_issue()
    third = store.file_issue(assignee="coder", after=[1, 2])
    finish(runtime, first, "a")
    approve(store, first)
    for issue in (first, dropped):
        store.ArchiveIssue(issue=issue.id)

    [item] = store.inbox("blocked")
    assert waits(store, third)[1] == item.message
    assert item.message == "It depends on issue 2, which was archived before it was completed."
    assert item.command == "taskyard issue update 3 --after 1"


def test_a_blocker_can_be_added_to_an_issue_that_has_begun(store, runtime, first):
    second = store.file_issue(assignee="coder")
    finish(runtime, second, "b")
    store.UpdateIssue(issue={"id": second.id, "after": [1]})
    store.comment(second, "Use the new table.")
    assert waits(store, second)[0] == "blocked"
    finish(runtime, first, "a")
    approve(store, first)
    assert given(runtime.run) == ["a"]


def test_a_cycle_is_refused_with_its_path(store):
    for after in ([], [1], [2]):
        store.file_issue(after=after)
    with pytest.raises(InvalidArgument, match="next: 1 -> 3 -> 2 -> 1") as refusal:
        store.UpdateIssue(issue={"number": 1, "after": [3]})
    assert refusal.value.reason == "CYCLE"
    with pytest.raises(InvalidArgument, match="2 -> 2"):
        store.UpdateIssue(issue={"number": 2, "after": [2]})
    with pytest.raises(InvalidArgument, match=r"4 -> 3 -> 2 -> 1 -> 4\. A parent waits for its sub-issues"):
        store.file_issue(parent=1, after=[3])
    with pytest.raises(NotFound, match="99"):
        store.file_issue(after=[99])
    assert [list(issue.after) for issue in store.ListIssues().issues] == [[2], [1], []]


def test_an_issue_without_repositories_takes_its_blockers(store, cli):
    cli("issue create First --repo https://example.com/app.git")
    cli("issue create Second --after '#1'")
    cli("issue create Third --assign coder")
    cli("issue update 3 --after 1,2 --stack")

    urls = [each.repositories[0].url for each in (*store.ListIssues().issues, *store.tasks())]
    assert urls == ["https://example.com/app.git"] * 4
    assert "Comes before" in cli("issue get 1")
    assert "It waits for issues 1 and 2 to be ready for review. Issue 1 is a draft" in cli("issue get 3")
    assert "is not a whole number" in cli("issue update 3 --after soon", 2)


def test_a_blockers_files_are_kept_for_as_long_as_an_issue_may_start_from_them(store, runtime, first):
    second = store.file_issue(after=[1])
    finish(runtime, first, "a")
    approve(store, first)
    store.ArchiveIssue(issue=first.id)
    store.wait(400 * 86400)
    store.sweep()
    assert store.GetDiff(issue="1").patch

    store.ArchiveIssue(issue=second.id)
    store.sweep()
    with pytest.raises(FailedPrecondition, match="no longer stored"):
        store.GetDiff(issue="1")
