"""A task that runtimes hand back because they cannot do it."""

from tests.store.harness import word

TOO_LARGE = "The repository does not fit on this disk."


def decline(run):
    run.finish("released", message=TOO_LARGE)


def test_a_task_that_is_always_declined_backs_off_and_then_fails_with_the_cause(store, runtime):
    task, pauses = store.submit(), []
    while runtime.runs and len(pauses) < 20:
        decline(runtime.run)
        waiting = store.task(task)
        if word(waiting, "wait_reason") == "declined":
            assert TOO_LARGE in waiting.wait_message
            pauses.append(waiting.wait_until_time.seconds - waiting.queue_time.seconds)
            store.wait(pauses[-1] - 2)
            assert runtime.runs == []
            store.wait(2)
        else:
            pauses.append(0)

    task = store.task(task)
    assert pauses == [0, 5, 10, 20, 40, 0]
    assert (word(task), word(task, "failure_reason")) == ("failed", "declined")
    [item] = store.inbox("failure")
    assert "6 times" in item.message
    assert TOO_LARGE in item.message


def test_a_runtime_that_has_not_declined_it_is_preferred_even_if_it_is_busier(store):
    busy = store.runtime("busy")
    store.submit("Keeps one slot.")
    idle = store.runtime("idle")
    task = store.submit()
    decline(idle.run)
    assert (idle.runs, busy.runs[-1].attempt.task_id) == ([], task.id)


def test_a_new_runtime_need_not_wait_for_the_pause(store, runtime):
    task = store.submit()
    decline(runtime.run)
    decline(runtime.run)
    assert word(store.task(task), "wait_reason") == "declined"
    store.runtime("roomy").run.complete()
    assert word(store.task(task)) == "completed"


def test_shutdowns_do_not_count_however_many_there_are(store, runtime):
    task = store.submit()
    for _ in range(8):
        run = runtime.run
        runtime.beat(draining=True)
        run.finish("released")
        runtime.beat(draining=False)
    runtime.run.complete()
    assert word(store.task(task)) == "completed"


def test_a_workflow_does_not_retry_a_step_that_was_declined_to_the_end(store, runtime):
    issue = store.run_workflow([{"id": "build"}])
    for _ in range(6):
        decline(runtime.run)
        store.wait(45)
    assert (runtime.runs, word(store.issue(issue))) == ([], "error")
    assert TOO_LARGE in store.inbox("failure")[0].message
