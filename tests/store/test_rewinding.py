"""Returning an issue's files and session to the end of an earlier task."""

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument
from tests.store.harness import word, work

ONE, TWO = "1" * 40, "2" * 40


def stored(run, head, start="0" * 40, session=True):
    """Start a run and store its checkpoint, whose parts hold the first digit of `head`. Returns its work."""
    run.start("s1")
    made = work(head, start) | {"runtime_id": run.runtime.id}
    names = ["task.diff", "total.diff", "app.bundle", *["session"] * session]
    described = {"session_id": "s1", "provider": "claude"} if session else {}
    parts = {name: f"{name} {head[0]}".encode() for name in names}
    return made | {"checkpoint_id": run.upload(parts, work=made, final=True, **described).id}


def part(store, checkpoint, name):
    return b"".join(
        each.data for each in store.watch("DownloadCheckpoint", checkpoint_id=checkpoint.id, part=name)
    )


@pytest.fixture
def astray(store, runtime):
    """An issue whose second task went astray. Returns it with both tasks."""
    issue = store.file_issue(assignee="coder")
    first = runtime.run.complete("Good.", work=stored(runtime.run, ONE))
    store.comment(issue, "Now rewrite it in Perl.")
    second = runtime.run.complete("Perl.", work=stored(runtime.run, TWO, start=ONE))
    return issue, first.task, second.task


def test_the_next_task_gets_the_earlier_files_and_session_and_nothing_is_deleted(store, runtime, astray):
    issue, first, second = astray

    answer = store.RewindIssue(issue="1", task_id=first.id[:8])

    issue = store.issue(issue)
    assert (word(issue), issue.settled, issue.work.commit, runtime.runs) == ("review_pending", True, ONE, [])
    assert store.GetDiff(issue="1").patch == b"total.diff 1"
    assert answer.replaced.work.task_id == second.id
    assert [word(branch, "state") for branch in issue.branches] == ["result", "replaced"]
    assert store.GetDiff(task=second.id, total=True).patch == b"total.diff 2"

    store.comment(issue, "Add a test instead.")

    run = runtime.run
    [checkpoint] = run.files.checkpoints
    assert (run.session_id, run.files.continue_local, list(run.files.inputs)) == ("s1", False, [])
    assert run.files.line_id != first.line_id
    assert [part(store, checkpoint, name) for name in ("session", "app.bundle")] == [
        b"session 1",
        b"app.bundle 1",
    ]
    assert "Add a test instead." in run.resume_prompt
    assert "Perl" not in run.resume_prompt


def test_a_running_task_is_cancelled_and_its_late_work_is_set_aside(store, runtime, astray):
    issue, first, _ = astray
    store.comment(issue, "And more.")
    made = stored(run := runtime.run, "3" * 40, start=TWO)

    store.RewindIssue(issue="1", task_id=first.id)
    run.complete(work=made)

    issue = store.issue(issue)
    assert (word(run.task), word(issue), issue.work.commit) == ("cancelled", "review_pending", ONE)
    assert issue.branches[1].work.commit == "3" * 40


def test_an_approved_issue_must_be_approved_again(store, astray):
    issue, first, _ = astray
    store.ApproveIssue(issue="1")
    store.RewindIssue(issue="1", task_id=first.id)
    assert (word(store.issue(issue)), store.issue(issue).HasField("approval")) == ("review_pending", False)
    store.ApproveIssue(issue="1")
    store.wait(29 * 86400)
    store.sweep()
    assert store.GetDiff(issue="1").patch == b"total.diff 1"


def test_unfinished_work_without_a_session_is_continued_afresh(store, runtime, cli):
    issue = store.file_issue(assignee="coder")
    failed = runtime.run.fail(work=stored(runtime.run, ONE, session=False))
    cli("issue continue 1")
    runtime.run.complete(work=stored(runtime.run, TWO, start=ONE))

    assert "a fresh one" in cli(f"issue rewind 1 --to {failed.task.id}")

    assert word(store.issue(issue)) == "todo"
    cli("issue continue 1")
    assert (runtime.run.session_id, runtime.run.files.checkpoints[0].work.commit) == ("", ONE)


def test_what_cannot_be_rewound_to_is_refused_by_name(store, runtime, astray):
    issue, first, _ = astray
    store.comment(issue, "@reviewer look")
    mention = runtime.run.complete().task
    store.comment(issue, "Once more.")
    unsaved = runtime.run.complete().task
    store.comment(issue, "And again.")
    for task, words in [
        (mention, "the issue's assignee"),
        (unsaved, "does not have the files"),
        (runtime.run.task, "not ended"),
    ]:
        with pytest.raises(FailedPrecondition, match=words):
            store.RewindIssue(issue="1", task_id=task.id)
    store.file_issue(assignee="coder")
    with pytest.raises(InvalidArgument, match="not one of issue 2"):
        store.RewindIssue(issue="2", task_id=first.id)
    store.run_workflow([{"id": "build"}])
    with pytest.raises(FailedPrecondition, match="has a workflow"):
        store.RewindIssue(issue="3", task_id=first.id)


def test_an_agent_that_is_mentioned_again_does_not_bring_the_later_work_back(store, runtime, astray):
    issue, first, _ = astray
    store.comment(issue, "@reviewer tidy it")
    before = runtime.run.complete(work=stored(runtime.run, "3" * 40, start=TWO))
    store.RewindIssue(issue="1", task_id=first.id)

    store.comment(issue, "@reviewer and now?")

    after = runtime.run
    assert (list(after.files.checkpoints), [each.commit for each in after.files.inputs]) == ([], [ONE])
    assert after.files.line_id != before.files.line_id
    after.complete()
    store.comment(issue, "@reviewer once more")
    assert runtime.run.files.line_id == after.files.line_id
