"""Usage, caps and quotas."""

import pytest

from taskyard.core import times
from tests.store.harness import word


def test_usage_is_counted_once_and_grouped(store, runtime):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start()
    for tokens in (100, 100, 250, 200):
        run.report(usage={"input_tokens": tokens, "cost_usd": float("nan")})
    run.fail("runtime_recovery", usage={"input_tokens": 250})
    runtime.run.complete(usage={"input_tokens": 50, "cost_usd": 0.5, "run_time": {"seconds": 9}})
    store.submit(agent="reviewer")
    runtime.run.complete(usage={"output_tokens": 1})

    usage = store.GetUsage(group_by=["USAGE_GROUP_AGENT", "USAGE_GROUP_ISSUE"])
    assert [(row.agent, row.issue_number, row.tasks, row.usage.input_tokens) for row in usage.rows] == [
        ("coder", 1, 1, 300),
        ("reviewer", 0, 1, 0),
    ]
    assert (usage.total.usage.cost_usd, usage.total.usage.run_time.seconds) == (0.5, 9)
    assert store.issue(issue).usage.input_tokens == 300
    assert not store.GetUsage(last_day="2001-01-01").rows


@pytest.mark.parametrize(
    ("cap", "usage"), [({"tokens": 10}, {"cache_read_tokens": 10}), ({"cost_usd": 1}, {"cost_usd": 1})]
)
def test_a_tasks_cap_stops_it_for_good_and_no_other(store, runtime, cap, usage):
    store.agent("coder", task_budget=cap)
    spender, other = store.submit(), store.submit()
    runtime.runs[0].start().report(usage=usage).finish("stopped")
    assert (word(store.task(spender), "failure_reason"), len(store.task(spender).attempts)) == ("budget", 1)
    assert word(store.task(other)) == "dispatched"


def test_an_issues_cap_stops_all_its_agents_and_nothing_new_starts_until_it_is_raised(store, runtime):
    issue = store.file_issue(assignee="coder", budget={"tokens": 100})
    store.comment(issue, "@reviewer too")
    for run in list(runtime.runs):
        run.start().report(usage={"output_tokens": 60})
    assert [word(run.finish("stopped").task, "failure_reason") for run in list(runtime.runs)] == [
        "budget"
    ] * 2

    assert word(store.task(store.comment(issue, "More.").tasks[0]), "wait_reason") == "budget"
    store.UpdateIssue(issue={"id": "1", "budget": {"tokens": 500}})
    store.sync()
    assert runtime.runs


@pytest.mark.parametrize("owner", ["agent", "workspace"])
def test_a_daily_cap_on_tasks_holds_new_ones_until_the_next_day(store, runtime, owner):
    record = {"id": "coder" if owner == "agent" else "", "daily_budget": {"tasks": 1}}
    getattr(store, f"Update{owner.title()}")(**{owner: record})
    store.skew = times.DAY - store.now % times.DAY + times.HOUR
    store.submit()
    waiting = store.submit()
    runtime.run.fail("runtime_recovery")
    runtime.run.complete()
    assert times.micros(store.task(waiting).wait_until_time) % times.DAY == 0
    assert word(store.task(waiting), "wait_reason") == "budget"
    store.wait(86400)
    store.tick(sweep=True)
    assert runtime.run.attempt.task_id == waiting.id


def test_a_quota_failure_holds_that_provider_on_that_runtime_until_the_stated_reset(store):
    runtime = store.runtime(slots=2)
    tasks = [store.submit() for _ in range(4)]
    reset = times.timestamp(store.now + 100 * times.SECOND)
    for run in list(runtime.runs):
        run.fail(cause="quota", quota_reset_time=reset)

    waiting = store.task(tasks[2])
    assert (word(waiting, "wait_reason"), waiting.wait_until_time) == ("quota", reset)
    assert len(store.inbox("quota")) == 1
    assert store.runtime("b", slots=1).runs
    store.wait(90)
    assert not runtime.runs
    store.wait(10)
    assert runtime.runs


def test_an_agent_that_waits_for_quota_resumes_after_ever_longer_pauses(store, runtime):
    store.agent("coder", wait_for_quota=True)
    task = store.submit()
    for pause in (60, 120):
        runtime.run.start("s1").fail(cause="quota")
        store.wait(pause - 5)
        assert word(store.task(task), "wait_reason") == "quota"
        assert [word(item, "kind") for item in store.inbox()] == ["quota"]
        store.wait(5)
    assert runtime.run.session_id == "s1"
    assert [word(attempt) for attempt in runtime.run.complete().task.attempts] == ["released"] * 2 + [
        "completed"
    ]
    assert not store.inbox()
    assert not store.GetRuntime(runtime="a").runtime.quota_holds


@pytest.mark.parametrize(("end", "reason"), [("fail", "budget"), ("complete", "")])
def test_a_cap_reached_at_the_end_explains_a_failure_and_spoils_no_success(store, runtime, end, reason):
    store.agent("coder", task_budget={"cost_usd": 1})
    store.submit()
    assert word(getattr(runtime.run, end)(usage={"cost_usd": 2}).task, "failure_reason") == reason
