"""What becomes of an issue once its work is done: other branches, late comments, and finding it again."""

import json

import pytest

from taskyard.core.errors import Aborted, InvalidArgument
from tests.store.harness import word, work

ONE, TWO, THREE = "1" * 40, "2" * 40, "3" * 40


def workflow_with_a_tweak(store, runtime):
    issue = store.run_workflow([{"id": "a"}], approval=True)
    runtime.run.complete(work=work(ONE))
    for agent, head in (("reviewer", ONE), ("coder", TWO)):
        store.comment(issue, f"@{agent} also tweak this")
        tweak = runtime.run.complete(work=work(head, start=ONE)).task
    return issue, tweak


def test_a_mentions_branch_is_shown_and_approval_names_it_as_left_out(store, runtime, cli):
    issue, tweak = workflow_with_a_tweak(store, runtime)
    shown = [(word(each, "state"), each.work.commit) for each in store.issue(issue).branches]
    assert shown == [("result", ONE), ("separate", TWO)]
    command = f"taskyard issue take 1 --task {tweak.id[:8]}"
    assert command in cli("issue get 1")
    assert command in cli("issue approve 1")
    assert command in store.ListComments(issue="1").comments[-1].body


@pytest.mark.parametrize("when", ["in review", "after approval"])
def test_a_mentions_branch_is_taken_into_a_workflows_result_and_reviewed(store, runtime, when):
    issue, _ = workflow_with_a_tweak(store, runtime)
    if when == "after approval":
        store.ApproveIssue(issue="1")
    store.TakeIssueBranch(issue="1")
    store.sync()
    assert [each.commit for each in runtime.run.files.inputs] == [ONE, TWO]
    runtime.run.complete(work=work(THREE, start=THREE))
    assert [each.work.commit for each in store.issue(issue).branches] == [THREE]
    assert not store.ApproveIssue(issue="1", commit=THREE).left_out


def completed(store, runtime):
    issue = store.file_issue(assignee="coder", repositories=[{"url": "https://git.example/app.git"}])
    made = work(ONE, checkpoint_id="")
    made["repositories"][0]["url"] = "https://git.example/app.git"
    runtime.run.complete(work=made)
    return store.ApproveIssue(issue=issue.id).issue


def test_at_a_terminal_a_comment_on_a_completed_issue_is_a_note(store, runtime, cli, at_terminal):
    completed(store, runtime)
    at_terminal()
    assert "--follow-up" in cli("issue comment 1 Thanks!")
    assert not runtime.runs
    cli("issue comment 1 'One more thing.' --follow-up")
    assert runtime.runs


@pytest.mark.parametrize(("flag", "output_captured"), [("--json", False), ("", True)])
def test_a_script_started_at_a_terminal_is_asked_nothing_and_reopens_a_completed_issue(
    store, runtime, cli, at_terminal, flag, output_captured
):
    completed(store, runtime)
    at_terminal(output_captured=output_captured)
    cli(f"issue comment 1 'One more thing.' {flag}")
    assert runtime.runs
    cli(f"issue rerun 1 {flag}")
    cli(f"agent delete coder {flag}")


@pytest.mark.parametrize(("head", "status"), [(ONE, "completed"), (TWO, "review_pending")])
def test_a_follow_up_reopens_an_issue_only_if_it_changes_something(store, runtime, head, status):
    issue = completed(store, runtime)
    store.comment(issue, "Thanks!")
    runtime.run.complete(work=work(head, start=ONE))
    found = store.issue(issue)
    assert (word(found), found.HasField("approval"), bool(store.inbox())) == (
        status,
        head == ONE,
        head != ONE,
    )


def test_work_is_unmerged_until_the_merge_of_its_very_commit_is_recorded(store, runtime):
    completed(store, runtime)
    store.file_issue()
    with pytest.raises(Aborted):
        store.RecordIssueMerge(issue="1", merge={"repository": "app", "commit": TWO})
    assert [each.number for each in store.ListIssues(filter={"unmerged": True}).issues] == [1]
    store.RecordIssueMerge(issue="1", merge={"repository": "app", "commit": ONE, "base_branch": "main"})
    assert not store.ListIssues(filter={"unmerged": True}).issues


def test_issues_are_found_by_label_repository_and_key(store, cli):
    def found(filters):
        return [int(each["number"]) for each in json.loads(cli(f"issue list --json {filters}"))]

    cli("issue create A --label Bug --label 'good  first' --label bug --repo https://h/app --key GH-7")
    cli("issue create B --label bugfix --label 100% --repo https://h/app2")
    assert "nothing was filed" in cli("issue create 'A again' --key GH-7 --assign coder")
    assert (found(""), store.tasks()) == ([2, 1], [])
    assert list(store.GetIssue(issue="1").issue.labels) == ["Bug", "good first"]
    for filters in ("--label BUG", "--label bug --label 'good first'", "--repo app", "--key GH-7"):
        assert found(filters) == [1]
    assert found("--repo https://h/app2") == found("--label 100%") == [2]
    assert found("--label %") == []
    with pytest.raises(InvalidArgument, match="labels"):
        store.file_issue(labels=["x" * 101])


def test_a_verb_takes_several_issues_and_one_refusal_stops_no_other(store, runtime, cli):
    for _ in range(3):
        store.file_issue()
    assert [each["labels"] for each in json.loads(cli("issue update 1 2 3 --label a --json"))] == [["a"]] * 3
    cli("issue assign 1 3 coder")
    for run in list(runtime.runs):
        run.complete()
    assert "Issue 2: The issue is draft" in cli("issue approve 1 2 3", code=1)
    assert [word(each) for each in store.ListIssues().issues] == ["completed", "draft", "completed"]
    assert "in quotes" in cli("issue comment 2 two words", code=2)
    assert not store.ListComments(issue="2").comments
