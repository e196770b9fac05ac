"""What an agent starts counts against the work that caused it, and cannot outrank it."""

import pytest

from tests.store.harness import word


def start_more(store, run, how):
    """Have a run's agent start the other one elsewhere, as urgently as it can, and return that task."""
    other = "reviewer" if run.agent.name == "coder" else "coder"
    if how == "issue":
        issue = {"title": "More", "assignee": other, "priority": 100}
        task = store.CreateIssue(run.token, issue=issue).task
    elif how == "mention":
        task = store.comment(store.file_issue(priority=100), f"@{other} do this", run.token).tasks[0]
    else:
        name = f"chat-{len(store.tasks())}"
        store.CreateChat(chat={"name": name})
        task = store.CreateComment(run.token, chat=name, body=f"@{other} do this").tasks[0]
    store.sync()
    return task


@pytest.mark.parametrize("how", ["issue", "mention", "chat"])
def test_it_shares_the_cap_and_the_priority_of_its_cause_at_any_depth(store, runtime, how):
    issue = store.file_issue(assignee="coder", priority=-10, budget={"tokens": 100})
    first = runtime.run.start()
    start_more(store, first, "issue")
    first.complete(usage={"input_tokens": 30})
    second = runtime.run.start()
    grandchild = start_more(store, second, how)
    second.complete(usage={"input_tokens": 30})
    assert (second.task.priority, grandchild.priority) == (-10, -10)

    runtime.run.start().report(usage={"input_tokens": 40})
    assert word(store.task(grandchild), "failure_reason") == "budget"
    assert "Issue 1" in store.task(grandchild).failure_message
    assert store.issue(issue).usage.input_tokens == 30


@pytest.mark.parametrize("how", ["issue", "mention", "chat"])
def test_it_waits_until_the_cap_of_its_cause_is_raised(store, runtime, how):
    store.file_issue(assignee="coder", budget={"tasks": 1})
    task = start_more(store, runtime.run.start(), how)
    assert word(store.task(task), "wait_reason") == "budget"
    store.UpdateIssue(issue={"id": "1", "budget": {"tasks": 2}})
    store.sync()
    assert word(store.task(task)) == "dispatched"


def test_what_a_person_asks_for_on_an_agents_issue_is_that_issues_own(store, runtime):
    store.file_issue(assignee="coder", budget={"tasks": 1})
    task = start_more(store, runtime.run.start(), "issue")
    store.CreateComment(issue="2", body="Yes, do that.")
    store.sync()
    assert word(store.task(task)) == "dispatched"
