"""One issue for several agents: comparing their tries, and picking one."""

import json

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from tests.store.harness import word, work
from tests.store.remedies import saved

BOTH = ["coder", "reviewer"]
ONE, TWO, THREE = "1" * 40, "2" * 40, "3" * 40
APP = [{"url": "https://git.example/app.git"}]


def run_by(runtime, agent):
    [run] = [run for run in runtime.runs if run.agent.name == agent]
    return run


def finish(run, head, output="Done.", **fields):
    run.start(f"session-of-{run.agent.name}")
    return run.complete(output, work=saved(run, head), **fields)


def test_tries_are_checked_compared_and_one_is_kept_with_its_session(store, cli):
    runtime = store.runtime(slots=2)
    cli("issue create 'Fix it' --try coder --try REVIEWER --check 'make test' --max-fixes 0")
    first, second = run_by(runtime, "coder"), run_by(runtime, "reviewer")
    assert (first.check, second.check, first.files.inputs, second.files.inputs) == (
        "make test",
        "make test",
        [],
        [],
    )
    finish(first, ONE, "Mine.", check={"passed": True, "commit": ONE}, usage={"cost_usd": 1.5})
    assert word(store.GetIssue(issue="1").issue) == "in_progress"
    store.CreatePrice(price={"name": "ours", "input_usd": 2, "output_usd": 2})
    second.start().report(usage={"input_tokens": 1_000_000, "model": "ours"})
    second.fail("check_failed", work=saved(second, TWO), check={"passed": False, "commit": TWO})

    issue = store.GetIssue(issue="1").issue
    assert (word(issue), issue.settled, issue.HasField("work")) == ("review_pending", True, False)
    table = cli("issue compare 1 --diff")
    assert all(text in table for text in ("passed", "failed", " $1.50", "~$2.00", "Mine.", "+all"))
    assert [each["agent"] for each in json.loads(cli("issue compare 1 --json"))] == BOTH
    for command in (
        "approve 1",
        "request-changes 1 More",
        f"take 1 --task {first.task.id}",
        "rewind 1 --to x",
    ):
        assert "issue pick 1 AGENT" in cli(f"issue {command}", code=1)

    cli("issue pick 1 coder")

    issue = store.issue(issue)
    assert (word(issue), issue.assignee, issue.work.commit) == ("review_pending", "coder", ONE)
    assert issue.check_result.passed
    assert [word(branch, "state") for branch in issue.branches] == ["result", "replaced"]
    assert [word(item, "kind") for item in store.inbox()] == ["review"]
    store.comment(issue, "A little more.")
    assert (runtime.run.session_id, list(runtime.run.files.inputs)) == ("session-of-coder", [])


def test_a_try_that_waited_sees_neither_its_rivals_answer_nor_a_newer_base(store):
    runtime = store.runtime(slots=1, capabilities=["files", "start_commit"])
    store.file_issue(tries=BOTH, repositories=APP)
    finish(runtime.run, ONE, "The answer is 42.")
    assert "42" not in runtime.run.prompt.replace(runtime.run.attempt.task_id, "")
    assert (dict(runtime.run.files.start_commits), list(runtime.run.files.inputs)) == ({"app": "0" * 40}, [])


def test_picking_cancels_the_others_and_can_be_changed_without_loss(store):
    runtime = store.runtime(slots=2)
    issue = store.file_issue(tries=BOTH)
    finish(run_by(runtime, "coder"), ONE)
    made = saved(slow := runtime.run.start("slow"), TWO)

    store.PickTry(issue="1", agent="coder")
    slow.finish("stopped", work=made)
    assert (word(slow.task), store.issue(issue).work.commit) == ("cancelled", ONE)

    store.PickTry(issue="1", agent="reviewer")
    assert (word(store.issue(issue)), store.issue(issue).work.commit) == ("todo", TWO)
    store.ContinueIssue(issue="1")
    store.sync()
    assert (runtime.run.session_id, list(runtime.run.files.inputs)) == ("slow", [])
    assert store.GetDiff(task=store.CompareTries(issue="1").tries[0].work.task_id, total=True).patch


def test_a_try_that_still_runs_can_be_picked(store):
    runtime = store.runtime(slots=2)
    issue = store.file_issue(tries=BOTH)
    chosen = run_by(runtime, "reviewer").start()
    store.PickTry(issue="1", agent="reviewer")
    finish(chosen, TWO)
    assert (word(store.issue(issue)), store.issue(issue).work.commit) == ("review_pending", TWO)


def test_only_the_picked_try_is_pushed(store):
    runtime = store.runtime(slots=2)
    store.CreateRepository(repository={"name": "app", **APP[0], "push": True})
    issue = store.file_issue(tries=BOTH, repositories=[{"name": "app"}])
    for run, head in zip(list(runtime.runs), (ONE, TWO), strict=True):
        assert not run.files.repositories[0].push
        finish(run, head)

    store.PickTry(issue="1", agent="coder")
    store.sync()

    assert (runtime.run.files.merge_only, runtime.run.files.repositories[0].push) == (True, True)
    pushed = work(ONE, start=ONE)
    pushed["repositories"][0]["pushed"] = True
    runtime.run.complete("", work=pushed)
    issue = store.issue(issue)
    assert (word(issue), issue.work.commit, issue.work.repositories[0].pushed) == (
        "review_pending",
        ONE,
        True,
    )


def test_when_every_try_fails_the_issue_stops_and_each_can_go_on(store):
    runtime = store.runtime(slots=2)
    issue = store.file_issue(tries=BOTH)
    for run in list(runtime.runs):
        run.start().fail()
    assert (word(store.issue(issue)), store.issue(issue).error_message) == (
        "todo",
        "No try has succeeded. It broke.",
    )

    store.comment(issue, "Try the other way.")

    assert sorted(run.agent.name for run in runtime.runs) == BOTH
    for run in list(runtime.runs):
        finish(run, ONE)
    assert word(store.issue(issue)) == "review_pending"


def test_assigning_ends_the_tries(store):
    store.agent("third")
    store.file_issue(tries=BOTH)
    store.AssignIssue(issue="1", agent="third")
    assert [word(task) for task in store.tasks()] == ["cancelled", "cancelled", "queued"]


def test_bad_tries_are_refused_by_name(store, runtime):
    for fields, words in [
        ({"tries": ["coder"]}, "from 2 to 10"),
        ({"tries": ["coder", "CODER"]}, "named twice"),
        ({"tries": BOTH, "assignee": "coder"}, "no assignee"),
    ]:
        with pytest.raises(InvalidArgument, match=words):
            store.file_issue(**fields)
    store.file_issue(assignee="coder")
    with pytest.raises(FailedPrecondition, match="not given to several"):
        store.CompareTries(issue="1")
    with pytest.raises(PermissionDenied):
        store.CreateIssue(runtime.run.token, issue={"title": "More", "tries": BOTH})
    store.agent("third")
    store.file_issue(tries=BOTH)
    with pytest.raises(InvalidArgument, match="third has not tried issue 2"):
        store.PickTry(issue="2", agent="third")


def test_a_try_that_is_picked_while_it_answers_a_mention_keeps_that_work(store, runtime):
    issue = store.file_issue(tries=BOTH)
    for run in list(runtime.runs):
        finish(run, ONE)
    store.comment(issue, "@coder add a test")
    saved(run := runtime.run, TWO)
    store.PickTry(issue="1", agent="coder")
    finish(run, THREE)
    assert (word(store.issue(issue)), store.issue(issue).work.commit) == ("review_pending", THREE)


@pytest.mark.parametrize("check", ["", "make test"])
def test_a_try_that_was_passed_over_stays_out_of_the_result_when_it_is_mentioned(store, runtime, check):
    def passed(commit):
        return {"check": {"passed": True, "commit": commit}} if check else {}

    issue = store.file_issue(tries=BOTH, check=check)
    for agent, head in zip(BOTH, (ONE, TWO), strict=True):
        finish(run_by(runtime, agent), head, **passed(head))
    store.PickTry(issue="1", agent="coder")

    store.comment(issue, "@reviewer make yours faster")

    assert (list(runtime.run.files.inputs), runtime.run.check) == ([], check)
    finish(runtime.run, THREE, **passed(THREE))
    assert (store.issue(issue).work.commit, store.issue(issue).check_result.commit) == (ONE, check and ONE)
    assert store.PickTry(issue="1", agent="reviewer").issue.work.commit == THREE
