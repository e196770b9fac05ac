"""Issues that are driven by an assignee."""

import pytest

from taskyard.core.errors import Aborted, FailedPrecondition, InvalidArgument
from tests.store.harness import word, work

ONE, TWO, THREE = "1" * 40, "2" * 40, "3" * 40


def test_an_issue_goes_from_draft_through_changes_to_completed(store, runtime):
    issue = store.file_issue("Fix the test", description="It fails on Mondays.")
    store.AssignIssue(issue="#1", agent="CODER")
    store.sync()
    assert "It fails on Mondays." in runtime.run.prompt
    assert not store.issue(issue).settled
    runtime.run.start("s1").complete("Fixed.", work=work(ONE))
    assert [item.command for item in store.inbox("review")] == ["taskyard issue approve 1"]
    assert store.issue(issue).settled

    store.RequestIssueChanges(issue="1", feedback="Tuesdays too.")
    store.sync()
    assert (runtime.run.session_id, "Tuesdays too." in runtime.run.resume_prompt) == ("s1", True)
    runtime.run.complete(work=work(TWO, start=ONE))
    with pytest.raises(Aborted):
        store.ApproveIssue(issue="1", commit=ONE)
    store.ApproveIssue(issue="1", commit=TWO[:7])

    assert store.history(issue) == [
        *("draft", "todo", "in_progress", "review_pending", "changes_requested"),
        *("in_progress", "review_pending", "approved", "completed"),
    ]
    assert store.ListComments(issue="1").comments[0].body == "Fixed."
    assert store.inbox() == []


def test_illegal_moves_are_refused(store):
    store.file_issue()
    with pytest.raises(FailedPrecondition, match="is draft, so it cannot become approved"):
        store.ApproveIssue(issue="1")
    with pytest.raises(InvalidArgument, match="not both"):
        store.file_issue(assignee="coder", workflow="flow")


@pytest.mark.parametrize("end", ["failed", "cancelled"])
def test_an_issue_whose_task_ends_badly_goes_back_to_todo(store, runtime, end):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start()
    run.fail() if end == "failed" else store.CancelTask(task=run.attempt.task_id)
    assert word(store.issue(issue)) == "todo"
    assert len(store.inbox("failure")) == (end == "failed")


@pytest.mark.parametrize("body", ["And this.", "@coder and this."])
def test_it_stays_in_progress_just_as_long_as_the_assignee_has_another_task(store, runtime, body):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start()
    store.comment(issue, body)
    run.fail()
    assert word(store.issue(issue)) == "in_progress"
    runtime.run.fail()
    assert word(store.issue(issue)) == "todo"


def test_a_new_line_starts_from_the_issues_latest_work(store, runtime):
    issue = store.file_issue(assignee="coder")
    first = runtime.run.complete(work=work(ONE))
    store.comment(issue, "@reviewer look")
    assert [input.commit for input in runtime.run.files.inputs] == [ONE]
    assert runtime.run.files.branch != first.files.branch
    runtime.run.complete(work=work(ONE, start=ONE))
    assert store.issue(issue).work.task_id == first.attempt.task_id, "reading is no new work"


def test_a_rerun_starts_afresh_from_the_files_before_the_task_that_it_replaces(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.start("s1").complete(work=work(ONE))
    store.comment(issue, "Now the docs.")
    rejected = runtime.run.complete(work=work(TWO, start=ONE))
    for _ in range(3):
        store.RerunIssue(issue="1")
        store.sync()
        rerun = runtime.run
        assert (rerun.attempt.number, rerun.session_id, word(rerun.task, "source")) == (1, "", "rerun")
        assert [input.commit for input in rerun.files.inputs] == [ONE] == [store.issue(issue).work.commit]
        assert rerun.files.branch != rejected.files.branch
        assert "Now the docs." in rerun.prompt
        rerun.complete(work=work(THREE, start=ONE))
    assert rejected.task.work.commit == TWO


def test_a_rerun_by_task_targets_that_tasks_agent_alone(store, runtime):
    issue = store.file_issue(assignee="coder")
    former = runtime.run.start()
    store.AssignIssue(issue="1", agent="reviewer")
    assert word(former.finish("stopped").task) == "cancelled"
    current = runtime.run.start()
    queued = store.CreateComment(issue="1", body="@coder one more").tasks[0]

    rerun = store.RerunIssue(issue="1", task_id=former.attempt.task_id[:8]).task
    assert (rerun.agent, word(store.task(queued)), word(current.task)) == ("coder", "cancelled", "running")
    assert list(rerun.comment_ids) == list(queued.comment_ids)
    assert (store.issue(issue).assignee, word(store.issue(issue))) == ("reviewer", "in_progress")


def test_archiving_cancels_everything_and_hides_the_issue(store, runtime):
    issue = store.file_issue(assignee="coder")
    store.comment(issue, "@reviewer too")
    store.ArchiveIssue(issue="1")
    assert [word(task) for task in store.tasks()] == ["cancelled"] * 2
    assert not store.ListIssues().issues
    assert store.ListIssues(filter={"statuses": ["ISSUE_STATUS_ARCHIVED"]}).issues
    assert "archived" in store.comment(issue, "@coder wake up").warnings[0]


def test_deleting_an_agent_keeps_its_history(store, runtime):
    done = store.file_issue(assignee="coder")
    runtime.run.complete()
    unfinished = store.file_issue(assignee="coder")
    runtime.run.start()
    store.DeleteAgent(agent="coder")
    assert [(task.agent, word(task)) for task in store.tasks(agent="coder")] == [
        ("coder", "completed"),
        ("coder", "cancelled"),
    ]
    assert (store.issue(done).assignee, word(store.issue(unfinished))) == ("coder", "draft")
    assert word(runtime.run.finish("stopped", usage={"input_tokens": 1}).task) == "cancelled"


def test_lists_filter_count_and_page(store):
    for title in ("100% Größe", "100 points", "other"):
        store.file_issue(title, assignee="coder" if "100" in title else "")
    assert [issue.number for issue in store.ListIssues(filter={"text": "0% GRÖSSE"}).issues] == [1]
    assert [(word(count), count.count) for count in store.CountIssues().counts] == [("draft", 1), ("todo", 2)]
    first = store.ListIssues(page_size=1, filter={"assignee": "Coder"})
    second = store.ListIssues(page_size=1, filter={"assignee": "Coder"}, page_token=first.next_page_token)
    assert (first.issues[0].number, second.issues[0].number, second.next_page_token) == (2, 1, "")
    assert (
        len(store.tasks(text="POINTS", sources=["TASK_SOURCE_ASSIGNMENT"], statuses=["TASK_STATUS_QUEUED"]))
        == 1
    )
    assert not store.tasks(sources=["TASK_SOURCE_CHAT"])


def test_a_page_of_large_records_fits_a_stock_client(store):
    for _ in range(5):
        store.file_issue(description="x" * 2**20)
    page = store.ListIssues()
    assert page.next_page_token
    assert page.ByteSize() < 4 * 2**20


@pytest.mark.parametrize("mentioned", ["beside the assignee", "after approval"])
def test_a_mention_replaces_neither_work_that_it_lacks_nor_approved_work(store, runtime, mentioned):
    issue = store.file_issue(assignee="coder")
    if mentioned == "beside the assignee":
        store.comment(issue, "@reviewer too")
    runtime.runs[0].complete(work=work(ONE))
    if mentioned == "after approval":
        store.ApproveIssue(issue="1")
        store.comment(issue, "@reviewer too")
    runtime.run.complete(work=work(TWO))
    assert store.issue(issue).work.commit == ONE


def test_a_draft_that_was_started_by_mistake_can_still_be_assigned(store):
    store.file_issue(start=True)
    assert word(store.AssignIssue(issue="1", agent="coder").issue) == "todo"
