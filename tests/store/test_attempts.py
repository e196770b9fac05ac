"""Losing runtimes, retrying, fencing and cancelling."""

import pytest

from taskyard.core import times
from taskyard.core.errors import Aborted, FailedPrecondition
from tests.store.harness import word, work


def reasons(task):
    return [word(attempt, "failure_reason") or word(attempt) for attempt in task.attempts]


def test_a_silent_runtime_goes_offline_and_returns_under_the_same_id(store, runtime):
    task = store.submit()
    runtime.run.start()
    runtime.silent = True
    store.wait(43)
    assert word(store.task(task)) == "running"
    store.wait(2)
    assert (word(store.task(task)), reasons(store.task(task))) == ("queued", ["runtime_offline"])

    runtime.beat()
    assert runtime.owned == []
    assert store.history(runtime) == ["online", "offline", "online"]


def test_the_tick_says_when_the_next_verdict_is_due(store, runtime):
    runtime.silent = True
    store.wait(43)
    assert times.micros(store.tick().next_in) <= 2 * times.SECOND


@pytest.mark.parametrize("gap", ["restart", "stall"])
def test_nobody_is_judged_until_heartbeats_could_be_recorded_for_a_window(store, runtime, gap):
    task = store.submit()
    runtime.run.start()
    runtime.silent = True
    store.tick()
    store.skew += times.DAY
    if gap == "restart":
        store.judge.interrupt()
    store.wait(30)
    assert word(store.task(task)) == "running"

    runtime.run.frozen = 86400
    runtime.silent = False
    store.wait(120)
    assert word(store.task(task)) == "running"


def test_a_broken_stream_is_no_death_and_a_new_one_fences_the_old(store, runtime):
    task = store.submit()
    run = runtime.run.start()
    old = {"stream": runtime.stream, "runtime_id": runtime.id, "epoch": runtime.epoch}
    runtime.send(closed=True)
    runtime.connect()
    with pytest.raises(Aborted):
        store.sync(old | {"heartbeat": {}})
    assert runtime.owned == [run.attempt]
    assert word(store.task(task)) == "running"


@pytest.mark.parametrize(("started", "seconds"), [(False, 300), (True, 9000)])
def test_an_overdue_attempt_times_out_and_its_successor_waits_for_its_exit(store, runtime, started, seconds):
    task = store.submit()
    run = runtime.run.start() if started else runtime.run
    store.wait(seconds - 10)
    assert runtime.cancels == []
    store.wait(10)
    assert runtime.cancels == [run.attempt]
    assert word(store.task(task), "wait_reason") == "line_busy"
    run.finish("stopped")
    assert reasons(store.task(task)) == ["timeout", "dispatched"]


def test_an_attempt_that_its_runtime_no_longer_holds_fails(store, runtime):
    task = store.submit()
    runtime.run.start()
    runtime.runs.clear()
    runtime.connect()
    assert reasons(store.task(task)) == ["runtime_recovery", "dispatched"]


def test_an_assignment_that_never_arrived_is_sent_again_at_no_cost(store, runtime):
    store.submit()
    lost = runtime.runs.pop()
    runtime.beat()
    assert runtime.run.attempt == lost.attempt
    assert {store.GetCaller(run.token).name for run in (lost, runtime.run)} == {"coder"}


def test_an_agents_error_is_never_retried_and_reaches_the_inbox(store, runtime):
    store.submit()
    task = runtime.run.fail(cause="auth", message="Bad key.").task
    assert (word(task), word(task, "failure_cause"), task.failure_message) == ("failed", "auth", "Bad key.")
    assert [(item.message, item.command) for item in store.inbox("failure")] == [
        ("Bad key.", f"taskyard task logs {task.id[:8]}")
    ]


def test_two_attempts_count_and_released_ones_do_not(store, runtime):
    task = store.submit()
    for _ in range(3):
        runtime.run.finish("released")
        store.wait(15)
    runtime.run.fail("runtime_recovery")
    runtime.run.fail("timeout")
    task = store.task(task)
    assert reasons(task) == ["released"] * 3 + ["runtime_recovery", "timeout"]
    assert (word(task), word(task, "failure_reason")) == ("failed", "timeout")


def test_a_retry_resumes_the_session_where_its_files_are(store):
    first = store.runtime("a", slots=1)
    store.submit("The whole prompt.")
    run = first.run.start("s1")
    second = store.runtime("b")
    store.submit("Takes the slot.", priority=9, repositories=[{"url": "/app", "host": "host-a"}])
    assert run.task.session_id == "s1"
    task = run.fail("runtime_recovery", session={"session_id": "s2"}).task

    assert (word(task, "wait_reason"), second.runs) == ("files_elsewhere", [])
    first.run.complete()
    retry = first.run
    assert (retry.session_id, retry.prompt, retry.files.continue_local) == ("s2", "The whole prompt.", True)
    assert "interrupted" in retry.resume_prompt
    assert "The whole prompt." not in retry.resume_prompt


def test_files_that_cannot_be_stored_tie_a_retry_to_their_runtime_until_it_is_removed(store, runtime):
    task = store.submit()
    runtime.run.start().report(unsaved={"message": "They are too large."})
    other = store.runtime("b")
    runtime.die()
    message = store.task(task).wait_message
    assert "They are too large." in message
    # The advice gives an ID, since the machine that replaces a lost one often takes its name.
    lost = store.task(task).attempts[0].runtime_id
    assert f"`taskyard runtime delete {lost}`" in message
    store.DeleteRuntime(runtime=lost)
    store.sync()
    assert not other.run.files.continue_local


@pytest.mark.parametrize("cause", ["context", "invalid_request"])
def test_a_spoilt_session_is_not_resumed_again(store, runtime, cause):
    issue = store.file_issue(assignee="coder")
    first = runtime.run.start("s1").complete()
    store.comment(issue, "More.")
    runtime.run.start().fail(cause=cause)
    store.comment(issue, "Again.")
    assert (runtime.run.session_id, runtime.run.files.line_id) == ("", first.files.line_id)
    assert "fresh" in runtime.run.notices[0]


@pytest.mark.parametrize("status", ["queued", "dispatched", "running"])
def test_cancelling_is_final_and_beats_a_later_completion(store, status):
    task = store.submit()
    runtime = store.runtime() if status != "queued" else None
    if status == "running":
        runtime.run.start()
    store.CancelTask(task=task.id[:8].upper())
    store.sync()
    if runtime:
        assert runtime.cancels == [runtime.run.attempt]
        runtime.run.complete()
    assert store.history(task)[-2:] == [status, "cancelled"]


def test_a_completion_beats_a_later_cancel(store, runtime):
    task = store.submit()
    runtime.run.complete()
    with pytest.raises(FailedPrecondition, match="is completed"):
        store.CancelTask(task=task.id)


def test_a_lost_attempt_adds_its_own_records_but_decides_nothing_once_it_has_a_successor(store, runtime):
    task = store.submit()
    lost, other = runtime.run.start("old"), store.runtime("b")
    runtime.die()
    other.run.start("new")
    lost.report(log={"entries": [{"text": "late"}]})
    lost.complete("Stale.", usage={"output_tokens": 5}, session={"session_id": "older"}, work=work("1" * 40))

    task = store.task(task)
    assert (word(task), task.output, task.session_id, task.HasField("work")) == ("running", "", "new", False)
    assert (task.attempts[0].session_id, task.usage.output_tokens) == ("older", 5)
    assert [(entry.attempt, entry.text) for entry in store.ListTaskLog(task=task.id).entries] == [(1, "late")]


@pytest.mark.parametrize("losses", [1, 2])
def test_the_late_success_of_a_lost_attempt_counts(store, runtime, losses):
    issue = store.file_issue(assignee="coder")
    if losses == 2:
        runtime.run.fail("runtime_recovery")
    run = runtime.run.start()
    runtime.die()
    runtime.connect()
    assert runtime.runs == [run], "no successor is dispatched while the runtime still holds the lost attempt"
    assert (run.complete("Late.").task.output, runtime.runs) == ("Late.", [])
    assert word(store.issue(issue)) == "review_pending"
    assert store.inbox("failure") == []


def test_a_late_success_does_not_count_once_a_person_has_stepped_in(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.fail("runtime_recovery")
    run = runtime.run.start()
    runtime.die()
    store.AssignIssue(issue=issue.id, agent="reviewer")
    assert word(run.complete().task) == "failed"


def test_another_runtime_cannot_report_on_an_attempt(store, runtime):
    task = store.submit()
    reports = [{"log": {"entries": [{"text": "x"}]}}, {"finished": {"outcome": "OUTCOME_COMPLETED"}}]
    store.runtime("b").send(reports=[{"attempt": runtime.run.attempt, **report} for report in reports])
    assert word(store.task(task)) == "dispatched"
    assert not store.ListTaskLog(task=task.id).entries


def test_a_runtime_that_holds_unknown_attempts_gets_no_work_until_they_are_gone(store, runtime):
    runtime.send(heartbeat={"held": [{"attempt": {"task_id": "f" * 32, "number": 1}}]})
    store.submit()
    assert (runtime.owned, runtime.runs) == ([], [])
    runtime.beat()
    assert runtime.runs


def test_a_drained_runtime_is_offline_as_soon_as_it_leaves(store, runtime):
    task = store.submit()
    runtime.beat(draining=True)
    runtime.run.finish("released")
    runtime.send(closed=True)
    assert word(store.GetRuntime(runtime="a").runtime) == "offline"
    assert word(store.task(task)) == "queued"


def test_an_agent_that_waits_keeps_its_attempt_while_its_runtime_is_away(store, runtime):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    task = store.submit()
    run = runtime.run.start()
    runtime.die()
    store.wait(86400)
    runtime.silent = False
    store.wait(60)
    assert (runtime.owned, reasons(store.task(task))) == ([run.attempt], ["running"])
    store.wait(9000)
    assert reasons(store.task(task)) == ["timeout"]


def test_cancelling_an_attempt_that_waits_for_its_runtime_frees_its_line(store, runtime):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    store.file_issue(assignee="coder")
    runtime.run.start()
    runtime.die()
    store.RerunIssue(issue="1")
    assert store.runtime("b").runs
