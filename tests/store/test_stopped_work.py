"""Work that a cap, a cancel, a crash or a check has stopped: it can be seen, and it can go on."""

import pytest

from taskyard.core.errors import FailedPrecondition
from tests.store.harness import word, work
from tests.store.remedies import saved

ONE, TWO = "1" * 40, "2" * 40


def stop(store, run, how):
    """End a run that has saved files. After a cap or a cancel, its last report comes after its outcome."""
    made = saved(run.start("s1"), TWO)
    if how == "crash":
        return run.fail(work=made)
    if how == "check":
        return run.fail("check_failed", work=made, check={"commit": TWO})
    if how == "cap":
        run.report(usage={"input_tokens": 10})
    else:
        store.CancelIssue(issue="1")
    return run.finish("stopped", work=made)


@pytest.mark.parametrize("driver", ["assignee", "workflow"])
@pytest.mark.parametrize("how", ["cap", "cancel", "check", "crash"])
def test_stopped_work_is_shown_as_unfinished_and_goes_on_in_its_session(store, runtime, cli, how, driver):
    settings = {"budget": {"tokens": 10}, "max_retries": 0}
    if driver == "assignee":
        issue = store.file_issue(assignee="coder", check="make", max_fixes=0, **settings)
    else:
        issue = store.run_workflow([{"id": "a", "check": "make", "max_retries": 0}], settings, approval=True)
    stopped = stop(store, runtime.run, how)
    assert store.GetDiff(issue="1").patch == b"+all\n"
    for command in ("issue diff 1", "issue get 1"):
        assert "unfinished" in cli(command)

    cli("issue continue 1 --raise-cap")
    assert (runtime.run.session_id, runtime.run.files.line_id) == ("s1", stopped.files.line_id)
    assert store.inbox() == []
    runtime.run.complete(work=work(TWO, start=TWO), check={"passed": True, "commit": TWO})
    found = store.issue(issue)
    assert (word(found), found.work.commit) == ("review_pending", TWO)
    assert [branch.unfinished for branch in found.branches] == [False]


def test_continuing_needs_stopped_work_and_room_under_the_cap_and_happens_once(store, runtime):
    store.file_issue(assignee="coder", budget={"tokens": 10})
    stop(store, runtime.run, "cap")
    with pytest.raises(FailedPrecondition, match="--raise-cap"):
        store.ContinueIssue(issue="1")
    store.UpdateIssue(issue={"id": "1", "budget": {"tokens": 99}})
    assert store.ContinueIssue(issue="1").task.id == store.ContinueIssue(issue="1", raise_cap=True).task.id
    assert store.GetIssue(issue="1").issue.budget.tokens == 99
    store.sync()
    runtime.run.complete()
    with pytest.raises(FailedPrecondition, match="Nothing on issue 1"):
        store.ContinueIssue(issue="1")


@pytest.mark.parametrize("then", ["a comment", "a waiting comment", "a rerun", "another assignee"])
def test_the_advice_for_a_failure_lapses_when_the_work_goes_on(store, runtime, then):
    issue = store.file_issue(assignee="coder")
    if then == "a waiting comment":
        store.comment(issue, "And this.")
    runtime.run.fail()
    assert store.inbox("failure")
    if then == "a comment":
        store.comment(issue, "Try again.")
    elif then == "a rerun":
        store.RerunIssue(issue="1")
    elif then == "another assignee":
        store.AssignIssue(issue="1", agent="reviewer")
    else:
        runtime.run.start()
    assert store.inbox() == []


@pytest.mark.parametrize(("typed", "reruns"), [("n", False), ("y", True)])
def test_a_rerun_asks_first_at_a_terminal(store, runtime, cli, at_terminal, typed, reruns):
    store.file_issue(assignee="coder")
    runtime.run.complete(work=saved(runtime.run))
    at_terminal(typed)
    assert "sets aside the session of coder and the branch" in cli("issue rerun 1", code=None)
    assert bool(runtime.runs) == reruns


def test_cancelling_a_workflow_stops_its_retries_too(store, runtime):
    issue = store.run_workflow([{"id": "a"}, {"id": "b"}], max_parallel=2)
    runtime.run_of("a").fail()
    store.CancelIssue(issue="1")
    runtime.run.finish("stopped")
    store.wait(60)
    assert (runtime.runs, store.issue(issue).settled, store.inbox()) == ([], True, [])
