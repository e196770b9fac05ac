"""Stalls, quotas and caps, from what a tool reports to what becomes of its task."""

import time

from taskyard.v1 import runtime_pb2
from taskyard.v1 import task_pb2 as tasks
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.unit.providers.host import program

OUT_OF_QUOTA = """
    limit = {'status': 'rejected', 'resetsAt': int(os.environ['RESET'])}
    emit({'type': 'system', 'subtype': 'init', 'session_id': 'one'})
    emit({'type': 'rate_limit_event', 'rate_limit_info': limit})
    emit({'type': 'result', 'is_error': True, 'result': "You've hit your limit"})
    sys.exit(1)
"""


def waiting(workspace, task, reason):
    return eventually(lambda: workspace.task(task.id), lambda task: task.wait_reason == reason)


def test_a_silent_tool_times_out_and_a_slow_one_lives(make_cluster):
    workspace = make_cluster(stall_timeout="3s", offline_after="45s").workspace()
    workspace.runtime()
    silent = workspace.agent("silent", "say('Running the tests')\ngate()")
    slow = workspace.agent(
        "slow",
        "while not (folder / 'gates' / 'gate').exists():\n  say('.')\n  time.sleep(0.2)\nresult('Done.')",
    )
    plodding, stalled = workspace.submit("slow"), workspace.submit("silent")

    stalled = workspace.finished(stalled.id)
    slow.open()

    assert [attempt.failure_reason for attempt in stalled.attempts] == [tasks.FAILURE_REASON_TIMEOUT] * 2
    assert "Running the tests" in stalled.failure_message
    assert not any(run.alive for run in silent.runs)
    plodding = workspace.finished(plodding.id)
    assert (plodding.output, len(plodding.attempts)) == ("Done.", 1)


def test_a_spent_quota_holds_its_account_and_no_other(workspace):
    workspace.runtime("spent", "--label", "account=spent", slots=1)
    workspace.runtime("other", "--label", "account=other")
    reset = int(time.time()) + 600
    for name, source in (("spent", OUT_OF_QUOTA), ("other", "emit({'type': 'result', 'result': 'Done.'})")):
        fields = {"command": program(source), "labels": {"account": name}, "env": {"RESET": str(reset)}}
        workspace.create_agent(name, provider="claude", **fields)

    first, *rest = [workspace.submit("spent") for _ in range(5)]

    assert workspace.finished(first.id).failure_cause == tasks.FAILURE_CAUSE_QUOTA
    assert workspace.finished(workspace.submit("other").id).output == "Done."
    for task in rest:
        task = waiting(workspace, task, tasks.WAIT_REASON_QUOTA)
        assert (task.wait_until_time.seconds, len(task.attempts)) == (reset, 0)
    runtime = workspace.client.runtimes.GetRuntime(runtime_pb2.GetRuntimeRequest(runtime="spent")).runtime
    assert [hold.provider for hold in runtime.quota_holds] == ["claude"]


def test_an_agent_that_waits_for_its_quota_resumes_after_the_reset(workspace):
    workspace.runtime()
    source = """
        session()
        if not resumed:
            say(json.dumps({'type': 'error', 'text': 'Rate limit reached. Try again in 1s.'}))
            fail()
        result('Done.')
    """
    script = workspace.agent("patient", source, wait_for_quota=True)

    task = workspace.finished(workspace.submit("patient").id)

    assert [each.status for each in task.attempts] == [
        tasks.ATTEMPT_STATUS_RELEASED,
        tasks.ATTEMPT_STATUS_COMPLETED,
    ]
    first, second = script.runs
    assert second.began >= first.began + 1


def test_a_fallback_finishes_the_work_from_the_files_and_an_account(workspace):
    workspace.runtime()
    project = workspace.repository()
    spare = workspace.agent("spare", "session(); write('second', read('first')); result('Done.')")
    source = """
        session(); write('first', 'half')
        say('I have done the first half.')
        say(json.dumps({'type': 'error', 'text': 'Rate limit reached. Try again in 20m.'}))
        fail()
    """
    workspace.agent("coder", source, fallback="spare")

    Terminal(workspace)("run Work --agent coder --repo", project)

    assert project.show(workspace.issue("1").work.commit, "second") == "half"
    [run] = spare.runs
    assert ("I have done the first half." in run.prompt, bool(run.resumed)) == (True, False)


def test_a_token_cap_stops_all_runs_under_it_and_keeps_their_work(workspace):
    workspace.runtime()
    # Each run gets far enough only with the others' help: 3 x 4 x 100 tokens, against a cap of 1,200.
    source = """
        write('notes.txt', task_id)
        gate('start')
        for _ in range(4):
            usage(80, 20)
        gate('never')
    """
    names = ("ada", "bob", "cyd")
    scripts = [workspace.agent(name, source) for name in names]
    issue = workspace.create_issue(budget={"tokens": 1200})
    Terminal(workspace)("issue comment", issue.number, "@ada @bob @cyd Go.")
    for script in scripts:
        script.wait_at("start")
    for script in scripts:
        script.open("start")

    for task in workspace.tasks(issue=issue.id):
        task = eventually(
            lambda task=task: workspace.task(task.id), lambda t: t.attempts[0].HasField("exit_time")
        )
        assert (task.failure_reason, len(task.attempts)) == (tasks.FAILURE_REASON_BUDGET, 1)
        assert task.id.encode() in workspace.client.diff(task=task.id)[1]
    spent = workspace.issue(issue.id).usage
    assert (spent.input_tokens + spent.output_tokens, spent.cost_usd) == (1200, 0)
    assert not any(run.alive for script in scripts for run in script.runs)

    Terminal(workspace)("issue comment", issue.number, "@ada Once more.")
    assert not waiting(workspace, workspace.tasks(issue=issue.id)[-1], tasks.WAIT_REASON_BUDGET).attempts
