"""Where sandboxed tasks go, and what their attempts' tokens may start."""

import pytest

from taskyard.core.errors import InvalidArgument, PermissionDenied

SANDBOX = {"enabled": True}


def test_a_sandboxed_task_goes_only_to_a_runtime_that_can_confine_it(store):
    store.agent("boxed", sandbox=SANDBOX)
    older = store.runtime("older")

    task = store.submit(agent="boxed")

    assert older.runs == []
    assert "confine a task in a sandbox" in store.task(task).wait_message
    assert store.runtime("newer", capabilities=["files", "sandbox"]).run.agent.sandbox.enabled


def test_a_malformed_host_is_refused(store):
    with pytest.raises(InvalidArgument, match=r"'a b' is not a host"):
        store.agent("boxed", sandbox={"allow_hosts": ["a b"]})


@pytest.mark.parametrize(("starter", "required"), [("boxed", []), ("reviewer", ["sandbox_required"])])
def test_a_confined_attempt_starts_only_sandboxed_agents(store, starter, required):
    store.agent("boxed", sandbox=SANDBOX)
    store.agent("also-boxed", sandbox=SANDBOX)
    runtime = store.runtime(capabilities=["files", "sandbox", *required])
    issue = store.file_issue(assignee=starter)
    run = runtime.run

    posted = store.comment(issue, "@coder @also-boxed over to you", run.token)
    with pytest.raises(PermissionDenied, match="only start other sandboxed agents"):
        store.CreateIssue(run.token, issue={"title": "Way out", "assignee": "coder"})
    store.CreateIssue(run.token, issue={"title": "Allowed", "assignee": "also-boxed"})
    run.complete("@coder please")

    assert posted.warnings == [
        "Nobody ran for @coder: a sandboxed agent can only start other sandboxed agents."
    ]
    assert sorted(task.agent for task in store.tasks()) == ["also-boxed", "also-boxed", starter]
    assert [task.agent for task in store.comment(issue, "@coder from a person").tasks] == ["coder"]
