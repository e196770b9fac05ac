"""A runtime's guard reports that the runtime has died."""

import pytest

from taskyard.core.errors import Aborted, NotFound, PermissionDenied
from tests.store.harness import MEMBER, RUNTIME, word


@pytest.fixture
def dying(store):
    store.agent("coder")
    return store.runtime("a", instance_id="first")


def report(store, instance_id="first", token=RUNTIME, runtime_id="runtime-a"):
    store.ReportRuntimeDeath(token, runtime_id=runtime_id, instance_id=instance_id)
    store.sync(dispatch=True)


def test_its_task_moves_at_once_and_its_stream_is_fenced(store, dying):
    task = store.submit()
    dying.run.start()
    spare = store.runtime("b")

    report(store)

    [lost, _] = store.task(task).attempts
    assert (word(lost, "failure_reason"), spare.run.attempt.number) == ("runtime_offline", 2)
    assert "Its process died" in lost.failure_message
    with pytest.raises(Aborted):
        dying.beat()
    assert word(store.GetRuntime(runtime="a").runtime) == "offline"


def test_a_task_that_waits_for_its_runtime_still_does(store, dying):
    store.agent("patient", on_offline="ON_OFFLINE_WAIT")
    task = store.submit(agent="patient")
    dying.run.start()
    store.runtime("b")
    report(store)
    assert [word(attempt) for attempt in store.task(task).attempts] == ["running"]


@pytest.mark.parametrize(("now_running", "reported"), [("second", "first"), ("", "")])
def test_one_that_is_late_or_names_no_process_changes_nothing(store, dying, now_running, reported):
    dying.hello["instance_id"] = now_running
    dying.connect()
    task = store.submit()
    dying.run.start()
    report(store, reported)
    assert word(store.task(task)) == "running"
    assert word(store.GetRuntime(runtime="a").runtime) == "online"


def test_only_a_runtime_reports_and_only_of_one_that_exists(store, dying):
    with pytest.raises(PermissionDenied):
        report(store, token=MEMBER)
    with pytest.raises(NotFound):
        report(store, runtime_id="runtime-z")
