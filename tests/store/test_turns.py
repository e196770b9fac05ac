"""What takes a workspace's turn and what does not, and that a turn's work does not grow with the backlog."""

import asyncio
import math
from contextlib import closing, contextmanager

import pytest
from prometheus_client import REGISTRY
from sqlalchemy import event, func, select

from taskyard.core import times
from taskyard.core.errors import AlreadyExists, Unauthenticated
from taskyard.task_store.db import database, schema, trash
from taskyard.task_store.db.records import Records
from tests.store.harness import MEMBER, OPERATOR, Store, word

LINE = {"entries": [{"text": "A line."}]}


def turns_taken():
    return REGISTRY.get_sample_value("taskyard_turn_hold_seconds_count")


@contextmanager
def counting(store):
    """Count the commits, and the records that are parsed, in the block."""
    counts, parse = {"commits": 0, "records": 0}, Records._parse

    def count_commit(_):
        counts["commits"] += 1

    def count_record(*args):
        counts["records"] += 1
        return parse(*args)

    store.database._kept.clear()
    event.listen(store.database.dialect.engine, "commit", count_commit)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Records, "_parse", count_record)
        # On a slow machine, these limits of time would change the counts.
        patch.setattr(database, "_TURN_SECONDS", math.inf)
        patch.setattr(database, "_CACHED_SECONDS", math.inf)
        yield counts
    event.remove(store.database.dialect.engine, "commit", count_commit)


def second_workspace(store):
    """Returns a member's token for it, and a runtime in it."""
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    member, runtime_token = (
        store.CreateToken(OPERATOR, in_workspace="other", token={"kind": kind}).token.secret
        for kind in ("TOKEN_KIND_MEMBER", "TOKEN_KIND_RUNTIME")
    )
    store.CreateAgent(member, agent={"name": "coder", "provider": "claude"})
    return member, store.runtime("elsewhere", token=runtime_token)


def test_heartbeats_and_log_lines_take_no_turn(store, runtime):
    task = store.submit()
    run = runtime.run.start()
    before = turns_taken()
    runtime.beat(free_disk_bytes=2**40)
    run.report(log=LINE)
    assert turns_taken() == before
    assert store.GetRuntime(runtime=runtime.id).runtime.free_disk_bytes == 2**40
    assert runtime.owned == [run.attempt]
    assert [entry.text for entry in store.ListTaskLog(task=task.id).entries] == ["A line."]


def test_an_upload_takes_as_many_turns_with_many_chunks_as_with_one(store, runtime):
    store.submit()
    run, turns = runtime.run.start(), []
    for parts in ({"a": b"x"}, dict.fromkeys("abcdefgh", b"x")):
        before = turns_taken()
        run.upload(parts)
        turns.append(turns_taken() - before)
    assert turns == [2, 2]


def test_the_time_spent_waiting_for_a_turn_and_holding_it_is_exported(store):
    names = ("taskyard_turn_wait_seconds_sum", "taskyard_turn_hold_seconds_sum")
    before = [REGISTRY.get_sample_value(name) for name in names]
    store.submit()
    assert all(REGISTRY.get_sample_value(name) > earlier for name, earlier in zip(names, before, strict=True))


def test_on_postgresql_a_held_turn_stops_neither_another_workspace_nor_heartbeats_and_logs(postgres_url):
    with closing(Store(postgres_url)) as store, closing(Store(postgres_url)) as replica:
        store.reset()
        runtime, (member, elsewhere) = store.runtime(), second_workspace(store)
        task = store.submit()
        run, runtime.owned = runtime.run.start(), []

        with replica.database.turn(task.workspace_id):
            runtime.beat()
            run.report(log=LINE)
            assert runtime.owned == [run.attempt]
            assert len(store.ListTaskLog(task=task.id).entries) == 1
            store.SubmitTask(member, agent="coder", prompt="Do it.")
            store.sync()
            elsewhere.run.complete()
            assert [word(each) for each in store.ListTasks(member).tasks] == ["completed"]


def test_a_watcher_misses_no_event_that_commits_after_a_later_one_of_another_workspace(postgres_url):
    with closing(Store(postgres_url)) as store, closing(Store(postgres_url)) as replica:
        store.reset()
        member, _ = second_workspace(store)
        task = store.submit()
        with replica.database.turn(task.workspace_id) as tx:
            events = schema.metadata.tables["events"]
            row = {"workspace_id": task.workspace_id, "created": tx.now, "body": b"", "record_id": "slow"}
            tx.connection.execute(events.insert(), row)
            store.SubmitTask(member, agent="coder", prompt="Do it.")
            with closing(store.watch("WatchEvents")) as watching:
                cursor = next(watching).cursor
        with closing(store.watch("WatchEvents", cursor=cursor)) as watching:
            assert len(next(watching).events) == 1


def test_a_deleted_workspace_is_gone_at_once_and_its_rows_are_deleted_without_a_turn(store):
    member, runtime = second_workspace(store)
    task = store.SubmitTask(member, agent="coder", prompt="Do it.").task
    store.sync()
    run = runtime.run.start().report(log=LINE)
    run.upload({"a": b"x"})
    run.complete()
    store.runtimes.remove(runtime)

    def rows_left(tx):
        tables = [table for table in schema.metadata.tables.values() if "workspace_id" in table.c]
        theirs = (select(func.count()).where(table.c.workspace_id == task.workspace_id) for table in tables)
        chunks = select(func.count()).select_from(schema.metadata.tables["chunks"])
        return sum(map(tx.connection.scalar, [*theirs, chunks]))

    store.DeleteWorkspace(OPERATOR, workspace="other")
    with pytest.raises(Unauthenticated):
        store.ListTasks(member)
    assert store.database.read_now(rows_left) > 0
    store.hang_up()
    before = turns_taken()
    store.sweep()
    assert (store.database.read_now(rows_left), turns_taken()) == (0, before)


def test_a_deleted_workspace_leaves_no_mark_of_its_trimmed_events(store):
    workspace = store.CreateWorkspace(OPERATOR, workspace={"name": "other"}).workspace
    marks = schema.metadata.tables["marks"]
    theirs = select(func.count()).where(marks.c.name.contains(workspace.id))
    store.skew += (store.settings.event_retention.days + 1) * times.DAY
    store.sweep()
    assert store.database.read_now(lambda tx: tx.connection.scalar(theirs)) == 1
    store.DeleteWorkspace(OPERATOR, workspace="other")
    store.sweep()
    assert store.database.read_now(lambda tx: tx.connection.scalar(theirs)) == 0


def test_a_sweep_that_is_out_of_time_leaves_the_rest_of_the_trash_to_the_next(store, monkeypatch):
    def entries():
        return store.database.read_now(lambda tx: len(tx.connection.execute(select(trash.trash)).all()))

    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    store.DeleteWorkspace(OPERATOR, workspace="other")
    before = entries()
    monkeypatch.setattr(trash, "_SECONDS_PER_SWEEP", 0)
    assert store.tick(sweep=True).sweep_unfinished
    assert entries() == before - 1
    store.sweep()
    assert entries() == 0


def test_a_runtimes_id_is_not_taken_back_from_the_workspace_that_has_it_now(store, runtime):
    _, other = second_workspace(store)
    runtime.die()
    store.DeleteRuntime(runtime=runtime.id)
    store.runtime("a", token=other.token)
    with pytest.raises(AlreadyExists, match="another workspace"):
        runtime.connect()


def test_calls_with_a_bad_token_do_not_split_a_shared_commit(store):
    revoked = store.CreateToken(token={"kind": "TOKEN_KIND_MEMBER"}).token
    for token in (revoked.secret, MEMBER):
        store.SubmitTask(token, agent="coder", prompt="Makes the token known.")
    store.RevokeToken(token=revoked.id)

    async def together():
        tokens = [MEMBER, "no-such-token", revoked.secret] * 20
        calls = (store.call("SubmitTask", {"agent": "coder", "prompt": "Do it."}, token) for token in tokens)
        return await asyncio.gather(*calls, return_exceptions=True)

    with counting(store) as counts:
        outcomes = store.loop.run_until_complete(together())
    assert [isinstance(outcome, Unauthenticated) for outcome in outcomes] == [False, True, True] * 20
    assert counts["commits"] == 1


def records_read_by_a_submission(store, runtime):
    with counting(store) as counts:
        store.submit()
    runtime.run.complete()
    return counts["records"]


def test_tasks_under_a_cap_are_not_read_again_until_the_cap_changes(store, runtime):
    def block_one():
        issue = store.file_issue(assignee="coder", budget={"tasks": 1})
        runtime.run.complete()
        [task] = store.comment(issue, "Go on.").tasks
        assert word(store.task(task), "wait_reason") == "budget"
        return issue

    issue = block_one()
    with_one = records_read_by_a_submission(store, runtime)
    for _ in range(8):
        block_one()
    assert records_read_by_a_submission(store, runtime) == with_one

    store.UpdateIssue(issue={"id": issue.id, "budget": {"tasks": 2}})
    store.sync()
    assert runtime.run.issue_id == issue.id


def test_raising_an_agents_cap_for_each_task_starts_the_task_that_it_held(store, runtime):
    store.agent("coder", task_budget={"tokens": 100})
    task = store.submit()
    runtime.run.start().finish("released", usage={"input_tokens": 100})
    assert (word(store.task(task), "wait_reason"), runtime.runs) == ("budget", [])
    store.agent("coder", task_budget={"tokens": 200})
    store.sync()
    assert runtime.run.attempt.task_id == task.id


def test_a_daily_cap_counts_what_was_spent_before_it_without_reading_each_issue(store, runtime):
    def spend_on_an_issue():
        store.file_issue(assignee="coder")
        runtime.run.complete(usage={"input_tokens": 10})

    spend_on_an_issue()
    store.UpdateWorkspace(workspace={"name": "default", "daily_budget": {"tokens": 100}})
    spend_on_an_issue()
    records_read_by_a_submission(store, runtime)
    with_two = records_read_by_a_submission(store, runtime)
    for _ in range(7):
        spend_on_an_issue()
    assert records_read_by_a_submission(store, runtime) == with_two
    spend_on_an_issue()
    assert word(store.task(store.submit()), "wait_reason") == "budget"
