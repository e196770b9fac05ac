"""Which task goes where, and why one waits."""

import pytest

from taskyard.core.errors import InvalidArgument, NotFound
from tests.store.harness import word


def waits_for(store, task):
    task = store.task(task)
    assert word(task) == "queued"
    assert task.wait_message
    return word(task, "wait_reason")


def test_a_task_is_dispatched_runs_and_has_its_result_written_back(store, runtime):
    task = store.submit("-x 'quoted'\nsecond line")
    assert runtime.run.prompt == "-x 'quoted'\nsecond line"
    runtime.run.start("s1").complete("The answer.", usage={"input_tokens": 7})

    task = store.task(task)
    assert store.history(task) == ["queued", "dispatched", "running", "completed"]
    assert (task.output, task.session_id, task.usage.input_tokens) == ("The answer.", "s1", 7)
    assert word(task, "source") == "submit"


def test_a_runtime_has_twenty_slots_and_an_agent_six(store):
    store.agent("wide", max_concurrent=50)
    coders = [store.submit() for _ in range(7)]
    wide = [store.submit(agent="wide") for _ in range(15)]
    runtime = store.runtime()
    assert sorted(run.agent.name for run in runtime.runs) == ["coder"] * 6 + ["wide"] * 14
    assert (waits_for(store, coders[-1]), waits_for(store, wide[-1])) == ("agent_busy", "no_slot")


@pytest.mark.parametrize(
    ("agent", "repositories", "hello", "hint"),
    [
        ({"provider": "codex"}, [], {"providers": [{"name": "codex", "state": 1}]}, "codex"),
        ({"labels": {"gpu": "yes"}}, [], {"labels": {"gpu": "yes"}}, "gpu=yes"),
        ({}, [{"url": "/src/app", "host": "host-b"}], {}, "host-b"),
    ],
)
def test_a_task_waits_for_a_suitable_runtime_and_holds_up_no_other(
    store, runtime, agent, repositories, hello, hint
):
    store.agent("picky", **agent)
    task = store.submit(agent="picky", repositories=repositories, priority=50)
    store.submit("behind it")
    runtime.run.complete()
    store.wait(86400)

    assert waits_for(store, task) == "no_runtime"
    assert hint in store.task(task).wait_message
    assert store.runtime("b", **hello).run.attempt.task_id == task.id


def test_a_waiting_task_passes_on_the_remedy_for_its_tool(store):
    store.runtime(
        providers=[{"name": "claude", "state": "PROVIDER_STATE_UNUSABLE", "remedy": "Pass --run-as."}]
    )
    assert "Pass --run-as." in store.task(store.submit()).wait_message


def test_a_runtime_without_files_gets_no_task_with_a_repository(store):
    runtime = store.runtime(capabilities=[])
    task = store.submit(repositories=[{"url": "https://example.com/app.git"}])
    assert (runtime.runs, waits_for(store, task)) == ([], "no_runtime")


def test_many_blocked_lines_hold_up_no_later_task_of_the_same_agent(store):
    store.agent("coder", max_concurrent=100)
    runtime = store.runtime(slots=100)
    for _ in range(30):
        follow_up = store.comment(store.file_issue(assignee="coder"), "And this.").tasks[0]
    assert waits_for(store, follow_up) == "line_busy"
    store.submit("last")
    assert runtime.runs[-1].prompt == "last"


def test_work_spreads_over_runtimes(store):
    first, second = store.runtime("a"), store.runtime("b")
    for _ in range(4):
        store.submit()
    assert (len(first.runs), len(second.runs)) == (2, 2)


def test_nothing_is_dispatched_to_the_streams_of_a_scheduler_that_has_gone(store, runtime):
    store.hang_up()
    task = store.submit()
    assert (runtime.runs, waits_for(store, task)) == ([], "next_in_line")


@pytest.mark.parametrize("kind", ["workspace", "agent", "runtime"])
def test_nothing_new_starts_while_paused(store, runtime, kind):
    def pause(paused):
        record = {"id": {"workspace": "default", "agent": "coder", "runtime": "a"}[kind], "paused": paused}
        getattr(store, f"Update{kind.title()}")(**{kind: record}, update_mask={"paths": ["paused"]})
        store.sync()

    store.submit()
    pause(True)
    task = store.submit()
    assert word(runtime.run.complete().task) == "completed"
    assert waits_for(store, task) == "paused"
    pause(False)
    assert runtime.run.attempt.task_id == task.id


def test_a_runtime_that_cannot_work_takes_nothing_and_says_why(store, runtime):
    runtime.beat(fault="The disk is full.")
    task = store.submit()
    assert "The disk is full." in store.task(task).wait_message
    assert store.GetRuntime(runtime="A").runtime.hold_message == "The disk is full."
    runtime.beat()
    assert runtime.runs


@pytest.mark.parametrize(
    ("fields", "error", "hint"),
    [
        ({"agent": "nobody"}, NotFound, "no agent 'nobody'"),
        ({"prompt": " \n"}, InvalidArgument, "prompt: it is empty"),
        ({"prompt": "x" * (2**20 + 1)}, InvalidArgument, "1 MiB"),
        ({"prompt": "a\0b"}, InvalidArgument, "NUL"),
        ({"priority": 101}, InvalidArgument, "priority"),
        ({"repositories": [{"url": "--upload-pack=x"}]}, InvalidArgument, "url"),
        ({"repositories": [{"url": "ext::sh -c id"}]}, InvalidArgument, "url"),
        ({"repositories": [{"url": "https://me:secret@example.com/a"}]}, InvalidArgument, "password"),
        ({"repositories": [{"url": "/a/app"}, {"url": "/b/app.git"}]}, InvalidArgument, "same name"),
        ({"repositories": [{"name": "unknown"}]}, NotFound, "no repository"),
    ],
)
def test_a_bad_submission_names_its_cause_and_stores_nothing(store, fields, error, hint):
    with pytest.raises(error, match=hint):
        store.submit(**fields)
    assert store.tasks() == []


def test_a_registered_repository_brings_its_settings_by_name_or_by_url(store, runtime):
    store.CreateRepository(repository={"name": "App", "url": "git@example.com:team/x.git", "setup": "make"})
    store.submit(repositories=[{"name": "app"}])
    store.submit(repositories=[{"url": "git@example.com:team/x.git"}])
    assert [(r.name, r.setup) for run in runtime.runs for r in run.files.repositories] == [
        ("App", "make")
    ] * 2
