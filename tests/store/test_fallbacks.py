"""Another agent runs an agent's tasks while its quota is spent."""

import pytest

from taskyard.core.errors import InvalidArgument
from taskyard.v1.runtime_stream_pb2 import Report
from tests.store.harness import word, work
from tests.store.test_rewinding import ONE, TWO, stored

BOTH_TOOLS = [{"name": name, "state": "PROVIDER_STATE_READY"} for name in ("claude", "codex")]


@pytest.fixture
def runtime(store):
    store.agent("spare", provider="codex")
    store.agent("coder", fallback="Spare")
    return store.runtime(providers=BOTH_TOOLS, slots=1)


def test_the_fallback_gets_the_files_and_an_account_until_the_quota_returns(store, runtime, cli):
    issue = store.file_issue(assignee="coder")
    made = stored(first := runtime.run, ONE)
    first.report(log={"entries": [{"kind": "LOG_KIND_TEXT", "text": "The parser is done."}]})
    call = {"kind": "LOG_KIND_TOOL_CALL", "tool_name": "Bash", "text": "make\ntest"}
    spent = {"outcome": "OUTCOME_FAILED", "failure_cause": "FAILURE_CAUSE_QUOTA", "work": made}
    runtime.runs.remove(first)
    last_news = {"log": {"entries": [call]}}, {"finished": spent | {"usage": {"cost_usd": 1}}}
    runtime.send(
        reports=[Report(attempt=first.attempt, sequence=10 + n, **news) for n, news in enumerate(last_news)]
    )

    run = runtime.run
    assert (run.agent.name, run.attempt.task_id, run.session_id) == ("spare", first.attempt.task_id, "")
    assert (run.files.line_id, run.files.checkpoints[0].work.commit) == (first.files.line_id, ONE)
    assert all(text in run.prompt for text in ("Fix it", "The parser is done.\n[Bash] make test"))
    made = stored(run, TWO)
    assert "spare is working" in store.issue(issue).standing.message
    assert store.comment(issue, "Nearly.", as_token=run.token).comment.author.name == "coder"
    run.complete(work=made, usage={"cost_usd": 2})

    issue = store.issue(issue)
    assert (word(issue), issue.assignee, issue.work.commit) == ("review_pending", "coder", TWO)
    assert "coder is out of quota, so spare works in its place." in cli("issue get 1")
    assert "spare" in cli(f"task get {run.attempt.task_id}")
    assert [store.GetUsage(agent=name).total.usage.cost_usd for name in ("coder", "spare")] == [1, 2]

    store.comment(issue, "More.")
    assert (runtime.run.agent.name, runtime.run.session_id) == ("spare", "s1")
    assert "The work so far" not in runtime.run.prompt
    runtime.run.complete()
    store.wait(61)
    store.comment(issue, "And more.")
    assert (runtime.run.agent.name, runtime.run.session_id) == ("coder", "")


def test_there_is_none_by_default_and_a_runtime_with_quota_comes_first(store, runtime):
    store.submit(agent="reviewer")
    assert word(runtime.run.start().fail(cause="quota").task) == "failed"
    assert word(store.task(store.submit(agent="reviewer")), "wait_reason") == "quota"
    other = store.runtime("b", providers=BOTH_TOOLS, slots=2)
    store.submit()
    assert ([run.agent.name for run in other.runs], runtime.runs) == (["reviewer", "coder"], [])


def test_a_workflows_step_falls_back_at_no_cost(store, runtime):
    issue = store.run_workflow([{"id": "build", "agent": "coder"}])
    runtime.run.start().fail(cause="quota")
    assert runtime.run.agent.name == "spare"
    runtime.run.complete()
    assert (word(store.issue(issue)), len(store.tasks())) == ("completed", 1)


def test_each_of_a_ring_is_tried_once_even_with_the_same_tool_and_then_the_task_waits(store, runtime):
    store.agent("api-key", fallback="spare")
    store.agent("coder", fallback="api-key")
    store.agent("spare", provider="codex", fallback="coder")
    task = store.submit()
    for name in ("coder", "api-key", "spare"):
        assert (runtime.run.agent.name, runtime.run.session_id) == (name, "")
        runtime.run.start(f"session-of-{name}").fail(cause="quota")

    assert (word(store.task(task), "wait_reason"), runtime.runs) == ("quota", [])
    store.wait(61)
    assert (runtime.run.agent.name, "The work so far" in runtime.run.prompt) == ("coder", True)


@pytest.mark.parametrize(
    ("agents", "words"),
    [
        ({"spare": {"paused": True}}, "The agent spare is paused"),
        ({"spare": {"provider": "gemini"}}, "No online runtime has gemini"),
        ({"coder": {"fallback": "spare", "sandbox": {"enabled": True}}}, "It has no sandbox"),
    ],
)
def test_the_wait_says_why_the_fallback_cannot_step_in(store, agents, words):
    store.agent("spare")
    for name, fields in ({"coder": {"fallback": "spare"}} | agents).items():
        store.agent(name, **fields)
    runtime, task = store.runtime(capabilities=["files", "sandbox"]), store.submit()
    runtime.run.start().fail(cause="quota")
    assert f"The fallback spare cannot step in. {words}" in store.task(task).wait_message


def test_a_fallback_that_is_signed_out_fails_no_task(store, runtime):
    task = store.submit()
    runtime.run.start().fail(cause="quota")
    runtime.run.start().fail(cause="auth")
    assert word(store.task(task), "wait_reason") == "quota"
    assert [hold.agent for hold in store.GetRuntime(runtime="a").runtime.holds] == ["spare"]


def test_the_fallbacks_own_limits_hold(store):
    store.agent("spare", max_concurrent=1, task_budget={"cost_usd": 2})
    store.agent("coder", fallback="spare")
    runtime, first = store.runtime(slots=2), store.submit()
    runtime.run.start().fail(cause="quota", usage={"cost_usd": 5})
    assert word(store.task(store.submit()), "wait_reason") == "agent_busy"
    run = runtime.run.start().report(usage={"cost_usd": 1})
    assert word(store.task(first)) == "running"
    run.report(usage={"cost_usd": 3})
    assert word(store.task(first), "failure_reason") == "budget"


def test_it_is_set_applied_and_exported_and_goes_with_the_agent_that_it_names(store, cli, tmp_path):
    for name, words in (("nobody", "there is no agent 'nobody'"), ("CODER", "another agent than itself")):
        assert words in cli(f"agent update coder --fallback {name}", code=2)
        with pytest.raises(InvalidArgument, match=f"Agent 'coder': fallback: .*{words}"):
            store.agent("coder", fallback=name)
    assert "no agent" in cli("agent create new --provider codex --fallback nobody", code=2)
    assert [(each.name, each.fallback) for each in store.ListAgents().agents] == [
        ("coder", ""),
        ("reviewer", ""),
    ]

    cli("agent create later --provider codex --fallback coder")
    cli("agent update coder --fallback later")
    (path := tmp_path / "agents.yaml").write_text(cli("export"))
    assert list(store.DeleteAgent(agent="later").used_by) == ["agent coder"]
    assert store.GetAgent(agent="coder").agent.fallback == ""

    cli(f"apply -f {path}")
    assert store.GetAgent(agent="coder").agent.fallback == "later"


def test_a_rewind_keeps_the_fallbacks_session_for_the_fallback(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.start().fail(cause="quota")
    run, made = runtime.run.start("s1"), work(ONE) | {"runtime_id": runtime.id}
    made["checkpoint_id"] = run.upload({"session": b"turns"}, work=made, session_id="s1", provider="codex").id
    run.complete(work=made)

    store.RewindIssue(issue="1", task_id=run.task.id)
    store.comment(issue, "Another way.")

    assert (runtime.run.agent.name, runtime.run.session_id) == ("spare", "s1")
