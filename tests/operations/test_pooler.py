"""Two stores behind a real PgBouncer in transaction mode, which has fewer connections than they do."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psycopg
import pytest

from taskyard.client import Client
from taskyard.core.errors import Unavailable
from taskyard.v1.agent_pb2 import CreateAgentRequest
from taskyard.v1.event_pb2 import ListEventsRequest
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.support.ports import reserve_port
from tests.support.waiting import PATIENCE, eventually

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed.")


@pytest.fixture
def pooled_url(postgres_url, lab):
    direct, port = urlsplit(postgres_url), reserve_port()
    password = f"password={direct.password}" if direct.password else ""
    (settings := lab.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={direct.hostname} port={direct.port} user={direct.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    as_nobody = ["--user=nobody"] if os.geteuid() == 0 else []  # It refuses to run as root.
    pooler = lab.spawn("pgbouncer", [PGBOUNCER, *as_nobody, settings])
    eventually(lambda: "process up" in pooler.log)
    return direct._replace(netloc=f"{direct.username}@127.0.0.1:{port}").geturl()


def test_work_and_wake_ups_go_through_and_no_setting_leaks(postgres_url, pooled_url, make_cluster):
    # With so long between sweeps, only a wake-up can tell one store of the other's commits.
    settings = {"direct_database_url": postgres_url, "sweep_interval": "1h", "offline_after": "1h"}
    cluster = make_cluster(database_url=pooled_url, stores=2, **settings)
    workspace = cluster.workspace()
    workspace.agent("coder", "say('Looking.'); result('Done.')")
    workspace.runtime()

    with ThreadPoolExecutor(6) as pool:
        tasks = list(pool.map(lambda _: workspace.finished(workspace.submit().id), range(18)))

    assert {(task.status, len(task.attempts)) for task in tasks} == {(TASK_STATUS_COMPLETED, 1)}
    cursor = workspace.client.events.ListEvents(ListEventsRequest(newest_first=True)).events[0].cursor
    for store in cluster.stores:
        assert "the database failed" not in store.log
    with psycopg.connect(postgres_url) as direct:
        listening = (
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query ^@ 'LISTEN'"
        )
        assert direct.execute(listening).fetchone() == (2,)
    watch = workspace.client.watch_events(cursor=cursor, timeout=PATIENCE)
    late = workspace.submit()
    assert any(event.record_id == late.id for event in watch)
    with psycopg.connect(pooled_url, prepare_threshold=None, autocommit=True) as another_program:
        shown = "SHOW idle_in_transaction_session_timeout"
        assert {another_program.execute(shown).fetchone() for _ in range(6)} == {("0",)}


def test_without_the_direct_address_the_error_names_the_setting(pooled_url, make_cluster):
    cluster = make_cluster(database_url=pooled_url)
    # Three transactions at once make the pooler open three sessions, which it then lends in turn.
    with ExitStack() as transactions:
        for _ in range(3):
            transactions.enter_context(psycopg.connect(pooled_url)).execute("SELECT 1")

    client = Client(cluster.address, cluster.operator_token, workspace="default", retry_for=0)
    with client, pytest.raises(Unavailable):  # noqa: PT012
        for number in range(50):
            client.agents.CreateAgent(CreateAgentRequest(agent={"name": f"a{number}", "provider": "claude"}))
    assert "TASKYARD_DIRECT_DATABASE_URL" in cluster.store.log
