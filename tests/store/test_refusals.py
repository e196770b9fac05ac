"""The console offers a button on an issue exactly when the store would take its call."""

import pytest

from taskyard.core.errors import TaskyardError
from taskyard.gateway.console.refusals import Situation, why_refused
from tests.store.harness import MEMBER, OPERATOR
from tests.store.night import finish
from tests.store.team import add_person

ON_A_TASK = ("RerunIssue", "ContinueIssue", "RewindIssue")
FIELDS = {"ReviewStep": {"node": "a", "decision": "DECISION_APPROVE"}, "PickTry": {"agent": "coder"}}


def ended(store, outcome, **fields):
    runtime = store.runtime()
    issue = store.file_issue(assignee="coder", **fields)
    getattr(runtime.run, outcome)(usage={"input_tokens": 10})
    return issue, runtime


def at_gate(store, **review):
    runtime = store.runtime()
    store.run_workflow([{"id": "a", "review": {"by": "REVIEWER_PERSON", **review}}])
    runtime.run.complete()


def failed(store):
    ended(store, "fail")


def capped(store):
    ended(store, "fail", budget={"tokens": 5})


def rerun(store):
    ended(store, "fail")
    store.RerunIssue(issue="1")


def archived(store):
    ended(store, "fail")
    store.ArchiveIssue(issue="1")


def without_its_agent(store):
    ended(store, "fail")
    store.DeleteAgent(agent="coder")


def in_review(store):
    ended(store, "complete")


def with_files(store):
    runtime = store.runtime()
    finish(runtime, store.file_issue(assignee="coder"), "a")


def held(store):
    ended(store, "complete")
    store.TakeIssue(issue="1")


def held_by_another(store):
    add_person(store, "ada")
    ended(store, "complete", owner="ada")
    store.TakeIssue(issue="1")
    return add_person(store, "bob")


def held_by_oneself(store):
    held_by_another(store)


def unbegun(store):
    store.file_issue(assignee="coder")


def completed(store):
    ended(store, "complete")
    store.ApproveIssue(issue="1")


def tried(store):
    runtime = store.runtime()
    store.file_issue(tries=["coder", "reviewer"])
    for run in list(runtime.runs):
        run.complete()


def step_done(store):
    at_gate(store)
    store.ReviewStep(issue="1", node="a", decision="DECISION_APPROVE")


def gate_for_people(store):
    at_gate(store, exclude_author=True)


def gate_for_another(store):
    add_person(store, "ada")
    at_gate(store, people=["ada"])
    return add_person(store, "bob", "admin")


def gate_for_oneself(store):
    token = add_person(store, "ada")
    at_gate(store, people=["ada"])
    return token


@pytest.mark.parametrize(
    ("arrange", "method", "is_offered"),
    [
        (failed, "RerunIssue", True),
        (failed, "ContinueIssue", True),
        (capped, "ContinueIssue", False),
        (rerun, "ContinueIssue", False),
        (archived, "RerunIssue", False),
        (without_its_agent, "RerunIssue", False),
        (without_its_agent, "ContinueIssue", False),
        (in_review, "ApproveIssue", True),
        (held, "ApproveIssue", False),
        (held, "RerunIssue", False),
        (tried, "ApproveIssue", False),
        (tried, "PickTry", True),
        (in_review, "TakeIssue", True),
        (unbegun, "TakeIssue", False),
        (completed, "TakeIssue", False),
        (at_gate, "TakeIssue", False),
        (held_by_oneself, "HandBackIssue", True),
        (held_by_another, "HandBackIssue", False),
        (with_files, "RewindIssue", True),
        (in_review, "RewindIssue", False),
        (unbegun, "RewindIssue", False),
        (at_gate, "RerunIssue", True),
        (step_done, "RerunIssue", False),
        (gate_for_people, "ReviewStep", False),
        (gate_for_another, "ReviewStep", False),
        (gate_for_oneself, "ReviewStep", True),
    ],
)
def test_the_console_and_the_store_agree(store, arrange, method, is_offered):
    token = arrange(store) or MEMBER
    issue, tasks = store.GetIssue(issue="1").issue, store.ListTasks(issue="1").tasks
    agents, people = store.ListAgents().agents, store.ListPeople(OPERATOR).people
    steps = list(store.steps(issue).values())
    situation = Situation(store.GetCaller(token), issue, steps, tasks, agents, people)
    fields = {"taskId": tasks[-1].id} if method in ON_A_TASK else FIELDS.get(method, {})

    assert (not why_refused(situation, method, fields)) == is_offered
    request = {name.replace("taskId", "task_id"): value for name, value in fields.items()}
    if is_offered:
        getattr(store, method)(token, issue="1", **request)
    else:
        with pytest.raises(TaskyardError):
            getattr(store, method)(token, issue="1", **request)
