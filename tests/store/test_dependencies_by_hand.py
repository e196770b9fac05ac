"""Issues that build on each other, while people try, take over, rewind and pause them."""

import pytest

from taskyard.core.errors import FailedPrecondition, PermissionDenied
from tests.store.harness import word, work
from tests.store.night import CAPABLE, approve, built_on, commit, finish, given, run_on, running, waits
from tests.store.test_takeovers import hand_back, take, upload

BOTH = ["coder", "reviewer"]


@pytest.fixture
def runtime(store):
    return store.runtime(capabilities=[*CAPABLE, "start_commit"])


def rewind(store, issue, run):
    store.RewindIssue(issue=issue.id, task_id=run.attempt.task_id)
    store.sync()


def test_a_stacked_issue_waits_for_the_pick_and_follows_a_change_of_mind(store, runtime):
    first = store.file_issue(tries=BOTH)
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    for agent in BOTH:
        finish(runtime, first, f"by {agent}", agent=agent)
    assert waits(store, second)[1].endswith("Issue 1 waits for a person to pick one of its tries.")

    store.PickTry(issue=first.id, agent="coder")
    store.sync()
    assert given(finish(runtime, second, "b")) == ["by coder"]
    store.PickTry(issue=first.id, agent="reviewer")
    store.sync()
    assert built_on(runtime.run) == {1: ("by reviewer", "by coder")}


def test_imported_tries_wait_for_their_blocker_and_start_alike(store):
    runtime = store.runtime(capabilities=[*CAPABLE, "start_commit"], slots=1)
    blocker = {"title": "A", "assignee": "coder", "repositories": [{"url": "https://example.com/app.git"}]}
    store.ImportIssues(
        entries=[{"name": "a", "issue": blocker}, {"after": ["a"], "issue": {"title": "B", "tries": BOTH}}]
    )
    store.sync()
    finish(runtime, first := store.GetIssue(issue="1").issue, "a")
    approve(store, first)
    assert (given(runtime.run), [each.name for each in runtime.run.files.repositories]) == (["a"], ["app"])

    made = work(commit("b"), start=commit("a")) | {"runtime_id": runtime.id}
    made["repositories"][0] |= {"base_commit": commit("base"), "left_out_issues": [1]}
    runtime.run.complete(work=made)

    assert (given(runtime.run), dict(runtime.run.files.start_commits)) == (["a"], {"app": commit("base")})


def test_tries_are_not_split_and_a_persons_sub_issue_does_not_hold_up_the_pick(store, runtime):
    parent, child = store.file_issue(tries=BOTH), store.file_issue(parent=1, assignee="coder")
    with pytest.raises(FailedPrecondition, match="several tries"):
        store.CreateIssue(run_on(runtime, parent, "coder").token, issue={"title": "A part", "parent": 1})
    for agent in BOTH:
        finish(runtime, parent, agent, agent=agent)
    assert word(store.issue(parent)) == "review_pending"

    store.PickTry(issue=parent.id, agent="coder")
    finish(runtime, child, "part")
    approve(store, child)
    assert given(runtime.run) == ["part"]


def test_a_held_blocker_is_named_and_its_dependent_starts_from_what_follows_the_hand_back(store, runtime):
    first, second = store.file_issue(assignee="coder"), store.file_issue(assignee="coder", after=[1])
    finish(runtime, first, "a1")
    take(store)
    assert "Issue 1 is held by " in waits(store, second)[1]
    hand_back(store, upload_id=upload(store))
    finish(runtime, first, "a2")
    approve(store, first)
    assert given(runtime.run) == ["a2"]


def test_a_held_issue_gets_its_blockers_rework_only_after_the_hand_back(store, runtime):
    stacked, blocker = store.file_issue(), store.file_issue(assignee="coder")
    store.UpdateIssue(issue={"id": stacked.id, "after": [2], "stack": True})
    store.AssignIssue(issue=stacked.id, agent="coder")
    finish(runtime, blocker, "a1")
    finish(runtime, stacked, "b")
    take(store)
    store.comment(blocker, "Again.")
    finish(runtime, blocker, "a2")
    assert running(store, runtime) == []

    hand_back(store, upload_id=upload(store))

    assert (built_on(runtime.run), runtime.run.files.merge_only) == ({2: ("a2", "a1")}, False)


def test_the_diff_leaves_the_blocker_out_again_after_a_hand_back_that_needs_no_more_work(store, runtime):
    issue = store.file_issue(assignee="coder")
    finish(runtime, issue, "b")
    take(store)
    hand_back(store, upload_id=upload(store))
    same = work(store.issue(issue).work.commit, start=store.issue(issue).work.commit)
    same["repositories"][0]["left_out_issues"] = [7]
    runtime.run.complete(work=same)
    assert store.issue(issue).work.repositories[0].left_out_issues == [7]


def test_a_rewound_blocker_is_followed_and_a_rewound_stacked_issue_catches_up(store, runtime):
    first = store.file_issue(assignee="coder")
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    a1 = finish(runtime, first, "a1")
    store.comment(first, "Again.")
    b1 = finish(runtime, second, "b1")
    finish(runtime, first, "a2")
    finish(runtime, second, "b2")

    rewind(store, second, b1)
    assert built_on(finish(runtime, second, "b3")) == {1: ("a2", "a1")}
    rewind(store, first, a1)
    assert built_on(finish(runtime, second, "b4")) == {1: ("a1", "a2")}
    assert (running(store, runtime), word(store.issue(second))) == ([], "review_pending")


def test_a_parent_that_is_rewound_during_a_turn_still_hears_that_its_sub_issues_have_ended(store, runtime):
    parent = store.file_issue(assignee="coder")
    earlier = finish(runtime, parent, "first")
    store.comment(parent, "More.")
    stopped = runtime.run.start()
    store.ArchiveIssue(issue=store.file_issue(parent=1).id)

    rewind(store, parent, earlier)
    stopped.finish("stopped")

    assert "The sub-issues have ended" in runtime.run.prompt


def test_a_paused_task_that_is_blocked_needs_both_its_blocker_and_a_resume(store, runtime):
    first, second = store.file_issue(assignee="coder"), store.file_issue(assignee="coder", after=[1])
    [task] = store.tasks(issue=second.id)
    store.PauseTask(task=task.id)
    store.ResumeTask(task=task.id)
    assert running(store, runtime) == [1]
    store.PauseTask(task=task.id)
    finish(runtime, first, "a")
    approve(store, first)
    assert running(store, runtime) == []
    store.ResumeTask(task=task.id)
    store.sync()
    assert given(runtime.run) == ["a"]


@pytest.fixture
def stack(store, runtime):
    """Two issues that wait for review, the second stacked on the first, which is being reworked."""
    first = store.file_issue(assignee="coder")
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    finish(runtime, first, "a1")
    finish(runtime, second, "b1")
    store.comment(first, "Again.")
    return first, second


def test_a_merge_without_the_agent_does_not_use_up_its_unread_comments(store, runtime, stack):
    first, second = stack
    store.comment(second, "The API is frozen.", kind="COMMENT_KIND_NOTE")
    finish(runtime, first, "a2")
    assert runtime.run.files.merge_only
    runtime.run.report(started={}).finish("completed", work=work(commit("b2")))

    store.comment(second, "Go on.")

    assert "The API is frozen." in runtime.run.resume_prompt


def test_a_message_to_a_task_that_only_merges_has_the_agent_run(store, runtime, stack):
    first, second = stack
    store.agent("coder", paused=True)
    finish(runtime, first, "a2")
    store.SteerTask(task=store.tasks(issue=second.id)[-1].id, text="Keep the old name.")
    store.agent("coder", paused=False)
    store.sync()
    assert (runtime.run.files.merge_only, "Keep the old name." in runtime.run.resume_prompt) == (False, True)


def test_a_follow_up_is_not_held_by_a_blocker_that_was_reopened_during_the_first_run(store, runtime):
    first = store.file_issue(assignee="coder")
    second = store.file_issue(assignee="coder", after=[1], stack=True)
    finish(runtime, first, "a1")
    run_on(runtime, second).start()
    store.comment(first, "Again.")
    run_on(runtime, first).start()
    store.comment(second, "And this.")
    finish(runtime, second, "b1")
    assert running(store, runtime) == [1, 2]


def test_an_agent_gets_no_new_repository_by_way_of_a_blocker(store, runtime):
    store.CreateRepository(repository={"name": "app", "url": "https://example.com/app.git"})
    store.file_issue(repositories=[{"url": "https://example.com/private.git"}])
    store.file_issue(repositories=[{"name": "app"}])
    store.file_issue(assignee="coder")
    with pytest.raises(PermissionDenied, match="new repository"):
        store.CreateIssue(runtime.run.token, issue={"title": "Next", "after": [1], "assignee": "coder"})
    filed = store.CreateIssue(runtime.run.token, issue={"title": "Next", "after": [2]}).issue
    assert [each.name for each in filed.repositories] == ["app"]
