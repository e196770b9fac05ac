"""One record that cannot be read or handled is set aside with its cause, and the rest go on."""

from contextlib import closing

import pytest

from taskyard.core import placement
from taskyard.core.errors import DataLoss
from taskyard.task_store.access.callers import digest
from taskyard.task_store.access.tables import AGENTS, CREDENTIALS
from taskyard.task_store.autopilots.tables import AUTOPILOTS
from taskyard.task_store.db.tables import SET_ASIDE, events
from taskyard.task_store.events.tables import audit
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch.fleet import Fleet
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, RUNTIMES, TASKS, log_batches
from tests.store.harness import OPERATOR, Store, word

GARBAGE = b"\xff\xff not a message"


def overwrite(store, kind, record_id, **columns):
    with store.database.turn() as tx:
        assert tx.connection.execute(
            kind.table.update().where(kind.c.id == record_id).values(columns)
        ).rowcount


def damage_rows(store, journal, *conditions):
    with store.database.turn() as tx:
        assert tx.connection.execute(journal.update().where(*conditions).values(body=GARBAGE)).rowcount


@pytest.mark.parametrize("route", ["not json", "", "[1, 2]", "null"])
def test_a_route_that_cannot_be_read_is_repaired_and_holds_up_no_task(store, route):
    tasks = [store.submit() for _ in range(3)]
    overwrite(store, TASKS, tasks[0].id, route=route)
    runtime = store.runtime()
    store.sync()
    assert {run.attempt.task_id for run in runtime.runs} == {task.id for task in tasks}


def test_tasks_that_cannot_be_read_are_set_aside_with_their_bytes_and_the_rest_start(store):
    *damaged, sound = [store.submit() for _ in range(31)]
    for task in damaged:
        overwrite(store, TASKS, task.id, body=GARBAGE)
    runtime = store.runtime()
    store.sync()

    assert runtime.run.attempt.task_id == sound.id
    assert {item.subject_id for item in store.inbox("set_aside")} == {task.id for task in damaged}
    assert store.database.read_now(lambda tx: {note.body for note in tx[SET_ASIDE].by()}) == {GARBAGE}
    assert [task.id for task in store.tasks()] == [sound.id]
    with pytest.raises(DataLoss, match="damaged"):
        store.task(damaged[0])


def test_a_task_whose_issue_is_damaged_says_so_and_starts_after_a_repair_and_a_restart(store):
    issue = store.file_issue(assignee="coder")
    [stuck], sound = store.tasks(), store.submit()
    body = store.database.read_now(lambda tx: tx[ISSUES][issue.id].SerializeToString())
    overwrite(store, ISSUES, issue.id, body=GARBAGE)
    runtime = store.runtime()
    store.sync()

    assert runtime.run.attempt.task_id == sound.id
    waiting = store.task(stuck)
    assert (word(waiting, "wait_reason"), issue.id in waiting.wait_message) == ("set_aside", True)
    assert stuck.id in {item.subject_id for item in store.inbox("set_aside")}

    overwrite(store, ISSUES, issue.id, body=body)
    with closing(Store(store.settings.database_url)):
        store.tick(sweep=True)
    assert [run.attempt.task_id for run in runtime.runs] == [sound.id, stuck.id]


def test_a_damaged_agent_holds_up_no_other_and_can_be_created_again(store):
    stuck, sound = store.submit(agent="coder"), store.submit(agent="reviewer")
    overwrite(store, AGENTS, store.GetAgent(agent="coder").agent.id, body=GARBAGE)
    runtime = store.runtime()
    assert runtime.run.attempt.task_id == sound.id
    assert "coder cannot be read" in store.task(stuck).wait_message
    store.agent("coder")
    store.tick(sweep=True)
    assert len(runtime.runs) == 2


@pytest.mark.parametrize("damage", ["bytes", "schedule"])
def test_an_autopilot_that_cannot_fire_does_not_keep_the_others_from_firing(store, damage):
    first, second = (
        store.CreateAutopilot(autopilot={"name": name, "agent": "coder", "prompt": name, "cron": "* * * * *"})
        for name in ("first", "second")
    )
    first.autopilot.timezone = "Nowhere/Land"
    body = GARBAGE if damage == "bytes" else first.autopilot.SerializeToString()
    overwrite(store, AUTOPILOTS, first.autopilot.id, body=body)
    store.wait(60)

    assert [run.autopilot_id for run in store.ListAutopilotRuns(autopilot="second").runs] == [
        second.autopilot.id
    ]
    [item] = store.inbox("set_aside")
    assert ("cannot be read" if damage == "bytes" else "Nowhere/Land") in item.message
    assert store.tick().next_in.ToMicroseconds() > 0, "what was set aside is no longer due"


@pytest.mark.parametrize(
    "kind", [TASKS, LINES, CLAIMS, RUNTIMES, PRESENCES], ids=lambda kind: kind.table.name
)
def test_a_silent_runtime_is_judged_though_one_of_its_records_is_damaged(store, runtime, kind):
    damaged, sound = store.submit(), store.submit()
    record_id = {CLAIMS: f"{damaged.id}.1", RUNTIMES: runtime.id, PRESENCES: runtime.id}.get(kind, damaged.id)
    overwrite(store, kind, record_id, body=GARBAGE)
    other = store.runtime("b")
    runtime.die()
    assert sound.id in [run.attempt.task_id for run in other.runs]
    assert record_id in [item.subject_id for item in store.inbox("set_aside")]


def test_a_damaged_presence_keeps_no_other_runtime_from_its_verdict(store):
    damaged, silent = store.runtime("a"), store.runtime("b")
    overwrite(store, PRESENCES, damaged.id, body=GARBAGE)
    damaged.silent = True
    silent.die()
    assert word(store.GetRuntime(runtime=silent.id).runtime) == "offline"


def test_a_report_that_cannot_be_applied_holds_up_none_of_its_runtimes_others(store, runtime):
    issue = store.file_issue(assignee="coder")
    sound = store.submit()
    stuck, other = (run.start() for run in runtime.runs)
    body = store.database.read_now(lambda tx: tx[ISSUES][issue.id].SerializeToString())
    overwrite(store, ISSUES, issue.id, body=GARBAGE)

    finished = {"sequence": 2, "finished": {"outcome": "OUTCOME_COMPLETED"}}
    runtime.runs.clear()
    runtime.send(reports=[{"attempt": run.attempt, **finished} for run in (stuck, other)])
    assert word(store.task(sound)) == "completed"
    assert f"{stuck.attempt.task_id}.1" in [item.subject_id for item in store.inbox("set_aside")]

    overwrite(store, ISSUES, issue.id, body=body)
    with closing(Store(store.settings.database_url)):
        runtime.beat()
    assert (runtime.run.attempt.task_id, runtime.run.attempt.number) == (stuck.attempt.task_id, 2)


def test_a_task_whose_wait_cannot_be_explained_does_not_end_the_watch_for_stuck_work(store, monkeypatch):
    bad, _ = store.submit(), store.submit()
    for_task = Fleet.for_task
    monkeypatch.setattr(
        Fleet, "for_task", lambda self, task: {}[0] if task.id == bad.id else for_task(self, task)
    )
    store.wait(120)
    store.wait(31 * 60)
    assert [item.subject_id for item in store.inbox("set_aside")] == [bad.id]
    assert len(store.inbox()) == 2, "the other task is called stuck"


def test_a_damaged_token_of_no_workspace_is_set_aside_like_any_record(store):
    token = store.CreateToken(OPERATOR, token={"kind": "TOKEN_KIND_OPERATOR"}).token
    overwrite(store, CREDENTIALS, digest(token.secret), body=GARBAGE)
    with store.database.turn() as tx:
        assert digest(OPERATOR) in [each.id for each in tx[CREDENTIALS].by(workspace_id="")]
    assert store.database.read_now(lambda tx: [note.body for note in tx[SET_ASIDE].by()]) == [GARBAGE]


def test_a_damaged_event_says_so_and_a_subscription_goes_on_past_it(store):
    store.CreateSubscription(subscription={"name": "all"})
    damaged, sound = store.submit(), store.submit()
    damage_rows(store, events, events.c.record_id == damaged.id)
    first, second = store.PullEvents(subscription="all", consumer="one").events
    assert (first.record_id, word(first, "kind"), "damaged" in first.message) == (damaged.id, "task", True)
    assert (second.record_id, word(second, "action")) == (sound.id, "created")


def test_a_log_goes_on_past_damaged_lines_and_says_that_they_are_missing(store, runtime):
    task = store.submit()
    for text in ("one", "two"):
        runtime.run.report(log={"entries": [{"text": text}]})
    damage_rows(store, log_batches, log_batches.c.sequence == 1)
    notice, line = store.ListTaskLog(task=task.id).entries
    assert (word(notice, "kind"), "damaged" in notice.text, line.text) == ("notice", True, "two")


def test_the_audit_goes_on_past_a_damaged_entry(store):
    issue = store.file_issue()
    damage_rows(store, audit, audit.c.issue_id == issue.id)
    damaged, sound, *_ = store.ListAuditEntries(OPERATOR).entries
    assert ("damaged" in damaged.detail, sound.method) == (True, "Apply")


def test_a_route_that_cannot_be_placed_holds_up_no_other(store, monkeypatch):
    stuck, sound = store.submit(agent="coder"), store.submit(agent="reviewer")
    suitable = placement.suitable
    monkeypatch.setattr(
        placement,
        "suitable",
        lambda needs, machines: suitable(needs, machines if needs.agent.name != "coder" else 1),
    )
    runtime = store.runtime()
    store.sync()
    assert runtime.run.attempt.task_id == sound.id
    assert [item.subject_id for item in store.inbox("set_aside")] == [stuck.id]
