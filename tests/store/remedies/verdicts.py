"""Work that waits for a verdict, an answer or a start."""

from taskyard.core.remedies import Remedy
from tests.store.harness import word
from tests.store.remedies import saved, scenario


@scenario(Remedy.APPROVE_ISSUE)
def issue_in_review(store, runtime, cli):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete(work=saved(runtime.run))
    yield cli("inbox list")
    assert word(store.issue(issue)) == "completed"
    assert not store.inbox()


@scenario(Remedy.REQUEST_CHANGES)
def issue_to_send_back(store, runtime, cli):
    store.file_issue(assignee="coder")
    runtime.run.start("s1").complete(work=saved(runtime.run))
    yield cli("issue wait 1")
    assert runtime.run.session_id == "s1"
    assert not store.inbox()


@scenario(Remedy.APPROVE_STEP)
def step_in_review(store, runtime, cli):
    issue = store.run_workflow([{"id": "plan", "review": {"by": "REVIEWER_PERSON"}}])
    runtime.run.complete(work=saved(runtime.run))
    yield cli("inbox list")
    assert word(store.steps(issue)["plan"]) == "done"


@scenario(Remedy.ANSWER)
def open_question(store, runtime, cli):
    issue = store.file_issue(assignee="coder")
    store.comment(issue, "Which port?", runtime.run.start("s1").token, kind="COMMENT_KIND_QUESTION")
    runtime.run.complete(work=saved(runtime.run))
    yield cli("inbox list")
    assert runtime.run.session_id == "s1"
    assert not store.inbox()


@scenario(Remedy.RESUME_ISSUE)
def failed_workflow(store, runtime, cli):
    store.run_workflow([{"id": "build", "max_retries": 0}], issue={"max_retries": 0})
    runtime.run.start("s1").fail(work=saved(runtime.run))
    yield cli("inbox list")
    assert runtime.run.session_id == "s1"
    assert not store.inbox()


@scenario(Remedy.ASSIGN_ISSUE)
def draft(store, runtime, cli):
    yield cli("issue create Tidy")
    assert runtime.run.title == "Tidy"


@scenario(Remedy.START_ISSUE)
def draft_with_a_workflow(store, runtime, cli):
    store.Apply(documents=[{"workflow": {"name": "flow", "nodes": [{"id": "build", "agent": "coder"}]}}])
    yield cli("issue create Tidy --workflow flow")
    assert runtime.run.task.node == "build"
