"""Checks for issues that have an assignee."""

import subprocess

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from tests.store.harness import word, work

ONE, TWO = "1" * 40, "2" * 40


def fail_check(run, commit=ONE):
    result = {"commit": commit, "output": "2 tests failed"}
    return run.start("s1").fail("check_failed", work=work(commit), check=result)


def test_a_failing_check_goes_back_to_the_agent_in_its_session(store, runtime, cli):
    cli("repo create app --url https://git.example/app.git --check 'make test'")
    issue = store.file_issue(assignee="coder", repositories=[{"name": "app"}])
    assert (runtime.run.check, "make test" in runtime.run.prompt) == ("make test", True)
    fail_check(runtime.run)
    assert (runtime.run.session_id, "2 tests failed" in runtime.run.resume_prompt) == ("s1", True)
    assert "interrupted" not in runtime.run.resume_prompt
    assert (word(store.issue(issue)), store.inbox()) == ("in_progress", [])

    runtime.run.fail("runtime_recovery")  # A fix has not used up the retry of a lost attempt.
    runtime.run.complete(work=work(TWO), check={"passed": True, "commit": TWO})
    assert "passed at 22222222" in cli("issue get 1")
    assert store.ApproveIssue(issue="1").issue.approval.commit == TWO


@pytest.mark.parametrize(("settings", "runs"), [({}, 4), ({"max_fixes": 0}, 1), ({"max_fixes": 1}, 2)])
def test_after_its_last_fix_the_task_fails(store, runtime, settings, runs):
    issue = store.file_issue(assignee="coder", check="make test", **settings)
    for _ in range(runs):
        task = fail_check(runtime.run).task
    assert (word(task, "failure_reason"), word(store.issue(issue)), runtime.runs) == (
        "check_failed",
        "todo",
        [],
    )


def test_an_agent_that_asks_is_not_sent_back_and_its_failing_work_cannot_be_approved(store, runtime):
    issue = store.file_issue(assignee="coder", check="make test")
    store.CreateComment(runtime.run.token, body="Which?", kind="COMMENT_KIND_QUESTION")
    fail_check(runtime.run)
    assert (runtime.runs, [word(item, "kind") for item in store.inbox()]) == ([], ["question"])
    with pytest.raises(FailedPrecondition, match="check of issue 1 failed"):
        store.ApproveIssue(issue="1")
    store.comment(issue, "That one.")
    assert runtime.run.check == "make test"


def test_another_agents_changes_reach_the_result_only_through_the_check(store, runtime):
    issue = store.file_issue(assignee="coder", check="make test")
    runtime.run.complete(work=work(ONE), check={"passed": True, "commit": ONE})
    store.comment(issue, "@reviewer polish it")
    assert not runtime.run.check
    runtime.run.complete(work=work(TWO, start=ONE))
    assert store.issue(issue).work.commit == ONE

    store.TakeIssueBranch(issue="1")
    store.sync()
    assert (runtime.run.check, runtime.run.files.merge_only) == ("make test", True)
    fail_check(runtime.run, TWO)
    assert not runtime.run.files.merge_only


@pytest.mark.parametrize(("second", "code"), [("test -f b # Mind the comment.", 0), ("test -f a", 1)])
def test_each_repositorys_check_runs_in_its_own_folder(store, runtime, tmp_path, second, code):
    for name, check in (("a", "test -f a"), ("b", second)):
        store.CreateRepository(
            repository={"name": name, "url": f"https://git.example/{name}", "check": check}
        )
        (tmp_path / name).mkdir()
        (tmp_path / name / name).touch()
    store.file_issue(assignee="coder", repositories=[{"name": "a"}, {"name": "b"}])
    assert subprocess.run(["/bin/sh", "-c", runtime.run.check], cwd=tmp_path, check=False).returncode == code


def test_a_check_is_refused_from_an_agent_and_beside_a_workflow(store, runtime):
    store.submit()
    with pytest.raises(PermissionDenied):
        store.CreateIssue(runtime.run.token, issue={"title": "More", "check": "true"})
    with pytest.raises(InvalidArgument, match="give it to a node"):
        store.file_issue(workflow="flow", check="true")
    with pytest.raises(InvalidArgument, match="max_fixes"):
        store.file_issue(max_fixes=-1)


@pytest.mark.parametrize("max_fixes", [0, 5])
def test_a_repositorys_check_goes_through_export_and_apply(store, runtime, cli, tmp_path, max_fixes):
    cli(f"repo create app --url https://git.example/app.git --check 'make test' --max-fixes {max_fixes}")
    (file := tmp_path / "team.yaml").write_text(cli("export"))
    assert f"check: make test\nmax_fixes: {max_fixes}\n" in file.read_text()
    cli("repo delete app")
    cli(f"apply -f {file}")

    store.file_issue(assignee="coder", repositories=[{"name": "app"}])
    assert runtime.run.check == "make test"
    fail_check(runtime.run)
    assert bool(runtime.runs) == bool(max_fixes)
