"""Checks, reviews, questions and approval in workflows."""

import pytest

from taskyard.core.errors import Aborted, FailedPrecondition, PermissionDenied
from tests.store.harness import MEMBER, word, work

ONE, TWO = "1" * 40, "2" * 40
BY_AGENT = {"agent": "reviewer"}
BY_PERSON = {"by": "REVIEWER_PERSON"}


def gated(store, **gates):
    return store.run_workflow([{"id": "draft", **gates}, {"id": "publish", "needs": ["draft"]}])


def verdict(store, decision, token=MEMBER, **fields):
    store.ReviewStep(token, issue="1", node="draft", decision=f"DECISION_{decision.upper()}", **fields)
    store.sync()


def draft(store, issue):
    return store.steps(issue)["draft"]


@pytest.mark.parametrize("check", [None, {"passed": False, "commit": ONE}, {"passed": True, "commit": TWO}])
def test_a_step_needs_its_check_passed_on_its_final_commit(store, runtime, check):
    issue = gated(store, check="make test")
    assert runtime.run.check == "make test"
    assert word(runtime.run.complete(work=work(ONE), check=check).task, "failure_reason") == "check_failed"
    store.wait(5)
    runtime.run.fail("check_failed", check={"commit": ONE, "output": "2 tests failed"})
    store.wait(10)
    assert "2 tests failed" in runtime.run.prompt
    runtime.run.complete(work=work(TWO), check={"passed": True, "commit": TWO})
    assert word(draft(store, issue)) == "done"


def test_a_person_rejects_and_the_rework_needs_a_verdict_of_its_own(store, runtime):
    issue = gated(store, review=BY_PERSON)
    runtime.run.start("s1").complete(work=work(ONE))
    assert [item.command for item in store.inbox()] == ["taskyard step approve 1 draft"]
    assert store.issue(issue).settled
    verdict(store, "reject", reasons="Too long.")
    assert (runtime.run.session_id, "Too long." in runtime.run.resume_prompt) == ("s1", True)
    with pytest.raises(FailedPrecondition):
        verdict(store, "approve")

    runtime.run.complete(work=work(TWO, start=ONE))
    with pytest.raises(Aborted):
        verdict(store, "approve", commit=ONE)
    assert runtime.runs == []
    verdict(store, "approve", commit=TWO)
    assert (runtime.run.task.node, store.inbox()) == ("publish", [])


def test_an_agent_reviews_the_steps_commit_and_only_it_may_give_that_verdict(store, runtime):
    issue = gated(store, review=BY_AGENT)
    with pytest.raises(PermissionDenied):
        verdict(store, "approve", runtime.run.token)
    runtime.run.complete(work=work(ONE))
    review = runtime.run.start()
    assert (review.agent.name, review.files.review_only, review.files.inputs[0].commit) == (
        "reviewer",
        True,
        ONE,
    )
    verdict(store, "approve", review.token)
    review.complete()
    assert store.history(draft(store, issue)) == ["pending", "running", "waiting_review", "reviewing", "done"]


@pytest.mark.parametrize("end", ["complete", "fail"])
def test_a_reviewer_that_gives_no_verdict_has_not_approved(store, runtime, end):
    issue = gated(store, review=BY_AGENT)
    runtime.run.complete()
    getattr(runtime.run.start(), end)()
    assert (word(draft(store, issue)), runtime.runs) == ("waiting_review", [])
    assert "gave no verdict" in store.inbox("review")[0].message


def test_after_the_last_round_of_rejections_a_person_decides(store, runtime):
    issue = gated(store, review=BY_AGENT)
    for _ in range(3):
        runtime.run.complete()
        verdict(store, "reject", runtime.run.token, reasons="No.")
        runtime.run.complete()
    runtime.run.complete()
    assert (word(draft(store, issue)), runtime.runs, len(store.inbox("review"))) == ("waiting_review", [], 1)


@pytest.mark.parametrize("answered", ["while it runs", "afterwards"])
def test_a_step_that_asks_goes_on_with_the_answer(store, runtime, answered):
    issue = gated(store)
    run = runtime.run.start("s1")
    store.CreateComment(run.token, body="Which one?", kind="COMMENT_KIND_QUESTION")
    if answered == "afterwards":
        run.complete()
        assert runtime.runs == []
    store.comment(issue, "The blue one.")
    if answered == "while it runs":
        run.complete()
    assert (runtime.run.task.node, "The blue one." in runtime.run.resume_prompt) == ("draft", True)


def test_a_request_for_changes_reruns_the_steps_named_and_all_that_depend_on_them(store, runtime):
    nodes = [{"id": "a"}, {"id": "b", "needs": ["a"]}, {"id": "c", "needs": ["b"]}]
    issue = store.run_workflow(nodes, approval=True)
    for _ in nodes:
        runtime.run.complete()
    store.RequestIssueChanges(issue="1", feedback="Faster.", nodes=["B"])
    store.sync()
    assert (runtime.run.task.node, "Faster." in runtime.run.task.prompt) == ("b", True)
    runtime.run.complete()

    running = runtime.run.start()
    store.RequestIssueChanges(issue="1", feedback="All of it.")
    assert word(running.complete().task) == "cancelled"
    assert [runtime.run.complete().task.node for _ in nodes] == ["a", "b", "c"]
    store.ApproveIssue(issue="1")
    again = ["changes_requested", "planned", "in_progress"]
    assert store.history(issue)[3:] == [
        "review_pending",
        *again,
        *again,
        "review_pending",
        "approved",
        "completed",
    ]


def test_rerunning_a_review_never_touches_the_rework(store, runtime):
    gated(store, review=BY_AGENT)
    runtime.run.complete()
    verdict(store, "reject", runtime.run.token, reasons="No.")
    review = runtime.run.complete()
    with pytest.raises(FailedPrecondition, match="reviewed again"):
        store.RerunIssue(issue="1", task_id=review.attempt.task_id)
