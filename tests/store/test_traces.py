"""The spans of tasks whose history is not a straight line."""

from contextlib import closing

import pytest

from taskyard.rpc import tracing
from taskyard.rpc.otel import OtelTracer
from tests.support.collector import Collector


@pytest.fixture
def collector(monkeypatch):
    with Collector() as collector:
        for name, value in collector.env.items():
            monkeypatch.setenv(name, value)
        with closing(OtelTracer("task-store")) as tracer:
            monkeypatch.setattr(tracing, "tracer", tracer)
            yield collector


def test_without_tracing_a_task_stores_nothing_for_it(store, runtime):
    assert store.task(store.submit()).traceparent == ""


def test_a_late_success_is_a_span_of_its_own_and_no_span_is_sent_twice(store, runtime, collector):
    task = store.submit()
    runtime.run.fail("runtime_recovery")
    run = runtime.run.start()
    runtime.die()
    runtime.connect()

    run.complete("Late.")

    spans = collector.wait_for(
        task,
        """
        task-store task
          task-store wait
          task-store attempt
          task-store wait
          task-store attempt
            task-store late result
        """,
    )
    assert len({span.id for span in spans}) == len(spans)
    assert spans[-1].attributes["taskyard.attempt.status"] == "completed"


def test_a_task_that_the_clock_made_begins_a_trace(store, runtime, collector):
    store.CreateAutopilot(
        autopilot={"name": "tidy", "agent": "coder", "prompt": "Tidy up.", "cron": "* * * * *"}
    )
    store.wait(61)

    task = runtime.run.start().complete("Done.").task

    spans = collector.wait_for(task, "task-store task\n  task-store wait\n  task-store attempt")
    assert [span.parent_id for span in spans if span.name == "task"] == [""]
