"""Stopping live runs without losing their work, and the place that a chat has beside a batch."""

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument
from tests.store.harness import LIVE, word
from tests.store.remedies import saved


def test_pausing_now_keeps_the_work_and_costs_no_attempt(store, runtime, cli):
    task = store.submit()
    for _ in range(3):
        run = runtime.run.start("s1")
        cli("workspace pause --now")
        assert runtime.cancels[-1] == run.attempt
        run.finish("stopped", work=saved(run))
        assert word(store.task(task), "wait_reason") == "paused"
        assert store.GetDiff(task=task.id).patch

        cli("workspace resume")
        assert runtime.run.session_id == "s1"
        assert runtime.run.files.continue_local
        assert runtime.run.files.checkpoints
    runtime.run.start().fail("timeout")
    runtime.run.complete()
    assert word(store.task(task)) == "completed"
    assert not store.inbox()


def test_a_step_is_not_charged_a_retry(store, runtime, cli):
    issue = store.run_workflow([{"id": "build", "max_retries": 0}])
    run = runtime.run.start()
    cli("workspace pause --now")
    cli("workspace resume")
    assert runtime.runs == [run]  # The next attempt waits until this one has saved its files.
    run.finish("stopped")
    runtime.run.complete()
    assert word(store.steps(issue)["build"]) == "done"


def test_a_run_that_finished_as_it_was_stopped_counts(store, runtime, cli):
    task = store.submit()
    run = runtime.run.start()
    cli("workspace pause --now")
    run.complete("Just in time.")
    assert store.task(task).output == "Just in time."


def test_a_run_on_a_sleeping_laptop_is_stopped_when_that_wakes(store, runtime, cli):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    task = store.submit()
    run = runtime.run.start()
    runtime.die()
    cli("workspace pause --now")
    assert word(store.task(task)) == "running"
    runtime.connect()
    assert runtime.cancels == [run.attempt]


def test_a_paused_task_frees_its_slot_and_goes_on_elsewhere_at_no_cost(store, cli):
    first = store.runtime("a", capabilities=LIVE, slots=1)
    task, waiting = store.submit(), store.submit()
    run = first.run.start("s1")
    assert "still storing its files" in store.PauseTask(task=task.id).task.standing.message
    store.sync()
    assert [each.WhichOneof("kind") for each in first.commands] == ["pause"]
    run.finish("released", work=saved(run))
    assert first.run.task.id == waiting.id
    assert "was paused by" in cli(f"task pause {task.id}")
    assert "paused" in cli("task list").split()
    assert word(store.task(task), "wait_reason") == "paused"

    second = store.runtime("b")
    assert not second.runs
    cli(f"task resume {task.id}")
    assert second.run.session_id == "s1"
    assert second.run.files.checkpoints
    with pytest.raises(FailedPrecondition, match="not paused"):
        store.ResumeTask(task=task.id)
    second.run.start().fail("timeout")
    second.run.complete()
    assert word(store.task(task)) == "completed"


@pytest.mark.parametrize("way_out", ["resume", "cancel"])
def test_a_paused_task_holds_back_the_follow_up_behind_it(store, runtime, cli, way_out):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start()
    [follow_up] = store.comment(issue, "Also this.").tasks
    store.PauseTask(task=run.task.id)
    run.finish("stopped")
    assert (runtime.runs, runtime.cancels, runtime.commands) == ([], [run.attempt], [])
    assert "which is paused" in store.task(follow_up).wait_message
    assert "was paused by" in store.issue(issue).standing.message
    cli(f"task {way_out} {run.task.id}")
    assert runtime.run.task.id == (run.task.id if way_out == "resume" else follow_up.id)


def test_a_task_is_paused_before_it_begins_or_when_its_laptop_wakes(store, cli):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    task = store.submit()
    cli(f"task pause {task.id}")
    runtime = store.runtime()
    assert not runtime.runs
    cli(f"task resume {task.id}")
    run = runtime.run.start()
    runtime.die()
    assert "paused once its files can be stored" in cli(f"task pause {task.id}")
    runtime.connect()
    assert runtime.cancels == [run.attempt]
    run.finish("stopped")
    assert word(store.task(task), "wait_reason") == "paused"


def test_a_plain_pause_stops_nothing(store, runtime, cli):
    store.submit()
    cli("workspace pause default")
    assert not runtime.cancels
    with pytest.raises(InvalidArgument, match="stop_runs"):
        store.UpdateWorkspace(workspace={"paused": False}, update_mask={"paths": ["paused"]}, stop_runs=True)


def test_a_chat_has_one_place_beside_its_agents_batch(store, runtime):
    store.agent("coder", max_concurrent=2)
    for _ in range(4):
        store.submit()
    for name in ("one", "two"):
        store.CreateChat(chat={"name": name, "agent": "coder"})
        store.CreateComment(chat=name, body="Hello?")
    store.sync()
    assert [word(run.task, "source") for run in runtime.runs] == ["submit", "submit", "chat"]

    runtime.runs[2].complete()
    runtime.runs[0].complete()
    assert [word(run.task, "source") for run in runtime.runs] == ["submit", "chat", "submit"]
    runtime.runs[1].complete()
    assert len(runtime.runs) == 2
