"""Migrations, shared commits and replicas."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import exc, text

from taskyard.core.errors import FailedPrecondition, NotFound, ResourceExhausted
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db import schema
from taskyard.task_store.db.dialects import connect
from taskyard.task_store.db.migrate import migrate
from taskyard.task_store.db.news import EVERY_WORKSPACE
from taskyard.v1.workspace_pb2 import Workspace
from tests.store.harness import OPERATOR, Store


@pytest.fixture(params=["sqlite", "postgres"])
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'new' / 'taskyard.db'}"
    return request.getfixturevalue("postgres_url").replace("postgresql://", "postgres://")


def test_migrating_yields_exactly_the_schema(store):
    with store.database.dialect.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


@pytest.mark.parametrize("is_pooled", [False, True])
def test_postgresql_transactions_have_no_jit_and_an_idle_limit(postgres_url, is_pooled):
    engine = connect(postgres_url, postgres_url if is_pooled else "").engine
    with engine.begin() as connection:
        names = ("jit", "idle_in_transaction_session_timeout")
        assert [connection.exec_driver_sql(f"SHOW {name}").scalar() for name in names] == ["off", "10s"]
    engine.dispose()


def test_replicas_that_start_together_migrate_once(make_cluster, postgres_url):
    cluster = make_cluster(stores=3, database_url=postgres_url)
    assert cluster.workspace().tasks() == []


def test_a_database_from_a_newer_release_is_refused_untouched(empty_url):
    dialect = connect(empty_url)
    migrate(dialect)
    with dialect.engine.connect() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        connection.commit()
        with pytest.raises(FailedPrecondition, match="newer release"):
            Store(empty_url)
        assert connection.execute(text("SELECT version_num FROM alembic_version")).all() == [("9999",)]
        assert connection.execute(WORKSPACES.table.select()).all() == []
    dialect.engine.dispose()


def test_writes_that_share_a_commit_succeed_and_fail_alone(store):
    def adding(name, error=None):
        def change(tx):
            tx[WORKSPACES].add(Workspace(name=name))
            if error:
                raise error

        return change

    async def together():
        changes = [
            adding("a"),
            adding("b", NotFound("no")),
            adding("c"),
            adding("a"),
            adding("d", KeyError()),
            adding("e"),
        ]
        return await asyncio.gather(
            *(store.database.write(EVERY_WORKSPACE, c) for c in changes), return_exceptions=True
        )

    outcomes = [type(outcome) for outcome in store.loop.run_until_complete(together())]
    fine = type(None)
    assert outcomes == [fine, NotFound, fine, exc.IntegrityError, KeyError, fine]
    assert [w.name for w in store.ListWorkspaces(OPERATOR).workspaces] == ["default", "a", "c", "e"]


def test_replicas_take_turns_and_see_each_others_writes(store):
    def file_issues(replica):
        return [replica.CreateIssue(issue={"title": "x"}).issue.number for _ in range(20)]

    with closing(Store(store.settings.database_url)) as other, ThreadPoolExecutor(2) as pool:
        numbers = [number for batch in pool.map(file_issues, [store, other]) for number in batch]
        assert sorted(numbers) == list(range(1, 41))
        store.submit()
        other.DeleteAgent(agent="coder")
        with pytest.raises(NotFound):
            store.submit()


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path / 'taskyard.db'}")) as store:
        store.reset()
        accepted = store.submit()
        with store.database.turn() as tx:
            tx.connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(ResourceExhausted, match="disk is full"):
            store.submit("x" * 2**20)
        assert [task.id for task in store.tasks()] == [accepted.id]
