"""An issue's work when its checkpoints expire."""

import pytest

from tests.store.harness import word, work

ONE = "1" * 40
DAY = 86400


def approved(store, runtime, **repository):
    issue = store.file_issue(assignee="coder")
    made = work(ONE)
    made["repositories"][0] |= {"url": "https://git.example/app.git", "branch": "taskyard/1"} | repository
    checkpoint = runtime.run.start("s1").upload({"total.diff": b"+"}, work=made | {"runtime_id": runtime.id})
    runtime.run.complete(work=made | {"checkpoint_id": checkpoint.id})
    store.ApproveIssue(issue="1")
    return issue


def stored_after(store, days, issue):
    store.wait(int(days * DAY))
    store.sweep()
    return bool(store.ListCheckpoints(task=store.issue(issue).work.task_id).checkpoints)


@pytest.mark.parametrize("published", [{"pushed": True}, {"url": "/home/me/app"}])
def test_a_follow_up_goes_on_from_the_published_branch_on_a_runtime_that_can(store, runtime, published):
    issue = approved(store, runtime, **published)
    assert not stored_after(store, 100, issue)
    assert store.inbox() == []
    [task] = store.comment(issue, "One more thing.").tasks
    assert "published branch" in store.task(task).wait_message
    newer = store.runtime("b", capabilities=["files", "earlier_work"])
    assert newer.run.files.earlier_work.commit == ONE


@pytest.mark.parametrize("only_copy", [{}, {"url": ""}, {"url": "/home/me/app", "snapshot_commit": "2" * 40}])
def test_the_only_copy_goes_only_after_a_warning_has_stood_and_then_is_named(store, runtime, only_copy):
    issue = approved(store, runtime, **only_copy)
    assert stored_after(store, 100, issue)
    [warning] = store.inbox()
    assert (word(warning, "kind"), warning.issue_number) == ("expiring", 1)
    assert stored_after(store, 1, issue)

    assert not stored_after(store, 7, issue)
    assert store.inbox() == []
    assert "are gone" in store.ListComments(issue="1").comments[-1].body
    store.comment(issue, "One more thing.")
    run = store.runtime("b", capabilities=["files", "earlier_work"]).run
    assert "are gone" in run.prompt
    assert "are gone" in run.resume_prompt


def test_a_warning_in_good_time_does_not_lengthen_the_retention(store, runtime):
    issue, days = approved(store, runtime), store.settings.checkpoint_retention.days
    assert stored_after(store, days * 0.76, issue)
    assert stored_after(store, days * 0.02, issue)
    assert store.inbox("expiring")
    assert not stored_after(store, days * 0.27, issue)


def test_the_warning_lapses_when_the_work_is_merged(store, runtime):
    issue = approved(store, runtime)
    stored_after(store, 100, issue)
    store.RecordIssueMerge(issue="1", merge={"repository": "app", "commit": ONE, "base_branch": "main"})
    assert store.inbox() == []
    assert not stored_after(store, 8, issue)
    assert "are gone" not in store.ListComments(issue="1").comments[-1].body


@pytest.mark.parametrize(("repository", "inputs"), [({}, []), ({"pushed": True}, [ONE])])
def test_another_agent_is_not_asked_to_start_from_work_that_is_gone(store, runtime, repository, inputs):
    issue = approved(store, runtime, **repository)
    for days in (100, 8):
        stored_after(store, days, issue)
    store.comment(issue, "@reviewer look")
    assert [each.commit for each in runtime.run.files.inputs] == inputs
    assert ("are gone" in runtime.run.prompt) == (not inputs)
