"""The order of tasks: by priority, and with fair turns for agents and for workspaces."""

import asyncio
import random

from taskyard.task_store.db import database
from taskyard.task_store.db.shares import Shares
from tests.store.harness import MEMBER
from tests.store.test_turns import second_workspace


def queue(store, agent, *prompts, **fields):
    requests = [{"agent": agent, "prompt": prompt, **fields} for prompt in prompts]
    return store.BatchCreateTasks(requests=requests).tasks


def test_priority_goes_first_then_agents_take_turns_and_each_agents_tasks_go_by_age(store):
    queue(store, "coder", "c1", "c2", "c3", "c4")
    queue(store, "reviewer", "r1", "r2")
    queue(store, "reviewer", "last", priority=-1)
    queue(store, "coder", "first", "second", priority=9)
    runtime = store.runtime(slots=1)
    order = [runtime.run.complete().prompt for _ in range(9)]
    assert order == ["first", "second", "r1", "c1", "r2", "c2", "c3", "c4", "last"]


def test_a_free_slot_goes_to_the_agent_that_holds_the_fewest(store):
    queue(store, "coder", *"abcdef")
    runtime = store.runtime(slots=4)
    queue(store, "reviewer", *"uvwxyz")
    for _ in range(2):
        runtime.runs[0].complete()
    assert [run.prompt for run in runtime.runs] == list("cduv")
    # The reviewer's tasks are short, and the coder does not gain slots by that.
    for _ in range(2):
        runtime.runs[-1].complete()
    assert [run.prompt for run in runtime.runs] == list("cdux")


def test_a_long_queue_keeps_its_order_while_tasks_come_go_and_change_priority(store):
    chance = random.Random(0)
    waiting = list(queue(store, "coder", *map(str, range(150))))
    runtime = store.runtime(slots=1)
    del waiting[0]
    while waiting:
        task, priority = chance.choice(waiting), chance.randint(-1, 1)
        match chance.choice(["add", "cancel", "cancel", "change", "change"]):
            case "add":
                waiting += queue(store, "coder", "new", priority=priority)
            case "cancel":
                store.CancelTask(task=task.id)
                waiting.remove(task)
            case "change":
                task.priority = priority
                store.UpdateTask(task=task, update_mask={"paths": ["priority"]})
        runtime.run.finish("completed")
        if waiting:
            waiting.remove(expected := max(waiting, key=lambda each: each.priority))
            assert runtime.run.attempt.task_id == expected.id


def test_a_flood_of_calls_holds_up_neither_another_workspace_nor_the_stores_own_writes(store, monkeypatch):
    member, elsewhere = second_workspace(store)
    workspace_id = store.submit().workspace_id
    store.SubmitTask(member, agent="coder", prompt="Makes the token known.")
    monkeypatch.setattr(database, "_TURN_SECONDS", 0)  # Now each call is as long as a turn may be.
    answered = []

    async def submit(prompt, token):
        await store.call("SubmitTask", {"agent": "coder", "prompt": prompt}, token)
        answered.append(prompt)

    async def write_as_a_report_does():
        await store.database.write(workspace_id, lambda _: None)
        answered.append("report")

    async def together():
        flood = (submit(str(number), MEMBER) for number in range(60))
        await asyncio.gather(*flood, submit("quiet", member), write_as_a_report_does())

    store.loop.run_until_complete(together())
    store.sync()
    assert answered.index("report") < 3
    assert answered.index("quiet") < 30
    assert elsewhere.runs[-1].prompt == "quiet"
    assert [task.prompt for task in store.tasks()[1:]] == [str(number) for number in range(60)]


def test_a_busy_workspace_gives_way_to_a_quiet_one_while_that_writes():
    shares = Shares()
    for workspace, seconds in {"flooded": 10**9, "quiet": 0.001}.items():
        shares.charge(workspace, seconds)
    with shares.writing("flooded"):
        assert shares.giving_way == set()
        with shares.writing("quiet"):
            assert shares.giving_way == {"flooded"}
        assert shares.giving_way == set()
