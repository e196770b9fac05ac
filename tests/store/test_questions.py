"""A question is waited for, is not a review, and ends with its work."""

import pytest

from taskyard.core.errors import FailedPrecondition
from tests.store.harness import word, work

ONE, TWO = "1" * 40, "2" * 40
APPROVE = {"issue": "1", "node": "a", "decision": "DECISION_APPROVE"}


def ask(store, run):
    return store.CreateComment(run.start("s1").token, body="Which one?", kind="COMMENT_KIND_QUESTION").comment


def is_open(store, question):
    waits = store.GetComment(comment_id=question.id).comment.awaits_answer
    assert waits == bool(store.inbox("question"))
    return waits


@pytest.mark.parametrize("reason", ["check_failed", "agent_error", "runtime_recovery"])
def test_a_step_that_asked_waits_for_the_answer_and_uses_no_retry(store, runtime, reason):
    issue = store.run_workflow([{"id": "a", "check": "test -f work"}])
    ask(store, runtime.run)
    runtime.run.fail(reason, work=work(ONE), check={"commit": ONE})
    store.wait(60)
    step = store.steps(issue)["a"]
    assert (runtime.runs, word(step), step.retry_count) == ([], "waiting_review", 0)
    assert [word(item, "kind") for item in store.inbox()] == ["question"]

    store.comment(issue, "The blue one.")
    assert (runtime.run.session_id, "The blue one." in runtime.run.resume_prompt) == ("s1", True)
    runtime.run.complete(work=work(TWO), check={"passed": True, "commit": TWO})
    assert word(store.issue(issue)) == "completed"


def test_a_step_that_waits_for_an_answer_takes_no_verdict(store, runtime):
    store.run_workflow([{"id": "a", "review": {"by": "REVIEWER_PERSON"}}])
    ask(store, runtime.run)
    runtime.run.complete()
    with pytest.raises(FailedPrecondition, match="waits for the answer"):
        store.ReviewStep(**APPROVE)


def test_deleting_a_steps_question_runs_the_step_again(store, runtime):
    store.run_workflow([{"id": "a"}])
    question = ask(store, runtime.run)
    runtime.run.complete()
    store.DeleteComment(comment_id=question.id)
    store.sync()
    assert runtime.run.task.node == "a"


@pytest.mark.parametrize("answered", ["while it runs", "afterwards"])
def test_a_reviewer_that_asked_goes_on_with_the_answer(store, runtime, answered):
    issue = store.run_workflow([{"id": "a", "review": {"agent": "reviewer"}}])
    runtime.run.complete()
    ask(store, review := runtime.run)
    if answered == "afterwards":
        review.complete()
    store.comment(issue, "The blue one.")
    if answered == "while it runs":
        review.complete()
    assert (runtime.run.agent.name, "The blue one." in runtime.run.resume_prompt) == ("reviewer", True)
    assert store.inbox() == []


@pytest.mark.parametrize(
    ("call", "fields"),
    [
        ("CancelStep", {"node": "a"}),
        ("RequestIssueChanges", {"feedback": "Start over."}),
        ("ArchiveIssue", {}),
        ("CancelIssue", {}),
    ],
)
def test_a_steps_question_ends_with_its_work(store, runtime, call, fields):
    store.run_workflow([{"id": "a"}])
    question = ask(store, runtime.run)
    runtime.run.complete()
    getattr(store, call)(issue="1", **fields)
    assert not is_open(store, question)


@pytest.mark.parametrize("call", ["ApproveIssue", "RerunIssue", "ArchiveIssue", "CancelIssue", "CancelTask"])
def test_an_assignees_question_ends_with_its_work(store, runtime, call):
    store.file_issue(assignee="coder")
    question = ask(store, runtime.run)
    if call == "CancelTask":
        store.CancelTask(task=runtime.run.attempt.task_id)
    else:
        runtime.run.complete()
        getattr(store, call)(issue="1")
    assert not is_open(store, question)


def test_another_agents_question_does_not_hide_the_review(store, runtime):
    issue = store.file_issue(assignee="coder")
    store.comment(issue, "@reviewer too")
    ask(store, runtime.runs[1])
    runtime.runs[0].complete()
    assert store.inbox("review")
