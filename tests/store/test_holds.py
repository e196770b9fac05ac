"""A failure that belongs to a machine keeps such work off it, and does not eat the queue."""

import pytest

from tests.store.harness import word
from tests.store.remedies import saved

SIGNED_OUT = {"cause": "auth", "message": "Not logged in. Run `claude /login`."}


def refuse_all(runtime, **failure):
    """Fail whatever it is given, as a signed-out tool does. Returns how many attempts that was."""
    count = 0
    while runtime.runs:
        runtime.runs[0].start("empty-session").fail(**(failure or SIGNED_OUT))
        count += 1
    return count


def holds(store, runtime):
    return [hold.agent for hold in store.GetRuntime(runtime=runtime.id).runtime.holds]


@pytest.mark.parametrize("cause", ["auth", "missing_tool", "sandbox"])
def test_a_runtime_that_cannot_work_does_not_eat_the_queue(store, cause):
    healthy, broken = store.runtime("a", slots=2), store.runtime("b", slots=2)
    for _ in range(12):
        store.file_issue(assignee="coder")

    assert refuse_all(broken, cause=cause, message="Fix me.") == 2
    while healthy.runs:
        assert not healthy.runs[0].session_id
        healthy.runs[0].complete()

    assert [word(task) for task in store.tasks()] == ["completed"] * 12
    assert not broken.runs
    assert not store.inbox("failure")
    [item] = store.inbox("runtime_held")
    assert item.title.startswith("claude ")
    assert item.title.endswith(" on runtime b")
    assert "Fix me." in item.message
    assert "Fix me." in store.GetRuntime(runtime=broken.id).runtime.hold_message


def test_the_move_costs_no_attempt(store):
    broken = store.runtime("b")
    task = store.submit()
    healthy = store.runtime("a")
    refuse_all(broken)
    healthy.run.start().fail("timeout")
    assert [word(each) for each in store.task(task).attempts] == ["released", "failed", "dispatched"]


@pytest.mark.parametrize("progress", ["tokens", "files"])
def test_a_task_that_had_begun_fails_and_the_runtime_is_held_all_the_same(store, progress):
    broken = store.runtime("b")
    task = store.submit()
    store.runtime("a")
    begun = {"usage": {"input_tokens": 5}} if progress == "tokens" else {"work": saved(broken.run)}
    broken.run.start().fail(**SIGNED_OUT, **begun)
    assert word(store.task(task), "failure_cause") == "auth"
    assert holds(store, broken) == ["coder"]


def test_with_no_other_runtime_the_task_fails_and_the_rest_wait(store):
    only = store.runtime(slots=1)
    first, *rest = (store.submit() for _ in range(4))
    assert refuse_all(only) == 1
    assert word(store.task(first), "failure_cause") == "auth"

    for pause in (60, 120, 240):
        store.wait(pause - 15)
        assert not only.runs
        store.wait(15)
        assert refuse_all(only) == 1
    assert [word(store.task(task), "wait_reason") for task in rest] == ["held"] * 3
    assert "claude /login" in store.task(rest[0]).wait_message
    assert len(store.inbox("runtime_held")) == 1


def test_tries_do_not_go_on_for_ever(store):
    only = store.runtime(slots=1)
    tasks = [store.submit(), store.submit()]
    for _ in range(60):
        refuse_all(only)
        store.wait(3600)
    assert [word(store.task(task)) for task in tasks] == ["failed"] * 2


def test_two_broken_runtimes_do_not_pass_a_task_to_and_fro(store):
    one, other = store.runtime("a"), store.runtime("b")
    task = store.submit()
    assert refuse_all(one) + refuse_all(other) + refuse_all(one) == 2
    assert word(store.task(task)) == "failed"


@pytest.mark.parametrize("proof", ["usage", "completion"])
def test_one_task_tries_again_and_its_success_ends_the_hold(store, proof):
    only = store.runtime()
    store.agent("coder", max_concurrent=1)
    for _ in range(4):
        store.submit()
    refuse_all(only)
    store.agent("coder")
    store.wait(60)

    run = only.run.start()
    run.report(usage={"input_tokens": 5}) if proof == "usage" else run.complete()

    assert len(only.runs) == (3 if proof == "usage" else 2)
    assert not holds(store, only)
    assert not store.inbox("runtime_held")


def test_new_work_tries_at_once_where_no_other_runtime_would_do(store, runtime):
    store.submit()
    refuse_all(runtime)
    second = store.submit()
    refuse_all(runtime)
    assert word(store.task(second)) == "failed"
    store.submit()
    runtime.run.complete()
    assert not holds(store, runtime)


def test_one_agents_bad_key_holds_up_no_other_agent(store, runtime):
    store.agent("coder", env={"ANTHROPIC_API_KEY": "bad"}, max_concurrent=1)
    store.submit()
    waiting = store.submit()
    refuse_all(runtime)

    store.submit(agent="reviewer")
    runtime.run.complete()
    assert word(store.task(waiting), "wait_reason") == "held"

    store.agent("coder", env={"ANTHROPIC_API_KEY": "good"})
    store.sync()
    assert runtime.run.task.id == waiting.id


def test_agents_that_share_a_sign_in_share_one_item_and_one_recovery(store, runtime):
    store.submit()
    store.submit(agent="reviewer")
    refuse_all(runtime)
    assert len(store.inbox("runtime_held")) == 1
    store.submit()
    runtime.run.complete()
    assert not holds(store, runtime)
    assert not store.inbox("runtime_held")


def test_items_about_a_runtime_lapse_when_it_is_forgotten(store, runtime):
    store.submit()
    store.submit()
    runtime.runs[0].fail(cause="quota")
    refuse_all(runtime)
    assert len(store.inbox("quota") + store.inbox("runtime_held")) == 2
    runtime.die()
    store.DeleteRuntime(runtime=runtime.id)
    assert not store.inbox("quota") + store.inbox("runtime_held")


def test_the_item_about_a_quota_lapses_when_it_resets(store, runtime):
    store.submit()
    runtime.run.fail(cause="quota")
    assert store.inbox("quota")
    store.wait(60)
    assert not store.inbox("quota")


def test_a_runtimes_own_fault_is_named_once_and_lapses(store, runtime):
    for free in (2, 1):
        runtime.beat(fault=f"The disk is full: {free} MiB is free.")
    [item] = store.inbox("runtime_held")
    assert "The disk is full" in item.message
    runtime.beat()
    assert not store.inbox()


def test_a_runtime_that_comes_back_is_tried_at_once(store):
    only = store.runtime(slots=1)
    store.submit()
    store.submit()
    refuse_all(only)
    only.beat(draining=True)
    only.send(closed=True)
    only.connect()
    assert only.runs
