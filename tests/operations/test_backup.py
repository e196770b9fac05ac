"""Backing up and restoring, with the commands of docs/operations.md."""

import shutil
from pathlib import Path

import pytest

from taskyard.core.errors import NotFound, OutOfRange
from taskyard.v1.agent_pb2 import GetAgentRequest, UpdateAgentRequest
from taskyard.v1.event_pb2 import ListEventsRequest
from taskyard.v1.task_pb2 import FAILURE_REASON_RUNTIME_RECOVERY, TASK_STATUS_COMPLETED
from tests.support.manual import run_shell, shell_blocks
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request):
    """Its name in the docs, and its URL unless it is the default."""
    if request.param == "SQLite":
        return request.param, None
    if not shutil.which("pg_dump"):
        pytest.skip("PostgreSQL's client programs are not installed.")
    return request.param, request.getfixturevalue("postgres_url")


def test_a_restore_goes_back_to_the_backup_and_work_carries_on(database, make_cluster):
    name, url = database
    cluster = make_cluster(database_url=url, offline_after="45s")
    for program in filter(None, map(shutil.which, ("pg_dump", "pg_restore"))):
        (cluster.programs / Path(program).name).symlink_to(program)
    env = cluster.env | {"DATABASE": cluster.database_url, "TASKYARD_DATABASE_URL": cluster.database_url}
    back_up, restore = shell_blocks("operations.md", name)
    workspace = cluster.workspace()
    workspace.agent("quick", "say('Looking.'); write('notes.txt', 'kept'); result('Done.')")
    ends, stays = (workspace.agent(agent, "gate(); result('Done.')") for agent in ("ends", "stays"))
    starts = workspace.agent("starts", "if run == 1: gate()\nresult('Done.')", paused=True)
    newcomer = workspace.agent("newcomer", "gate()")
    workspace.runtime()

    finished = workspace.finished(workspace.submit("quick").id)
    ending, staying, starting = (workspace.submit(agent).id for agent in ("ends", "stays", "starts"))
    ends.wait_at("gate")
    stays.wait_at("gate")
    eventually(
        lambda: all(workspace.task(task).attempts[0].HasField("start_time") for task in (ending, staying))
    )
    early_cursor = newest_cursor(workspace)
    run_shell(back_up, env=env, cwd=cluster.folder)

    ends.open("gate")
    eventually(lambda: workspace.task(ending).attempts[0].HasField("exit_time"))
    set_paused(workspace, "starts", False)
    lost = workspace.submit("newcomer").id
    orphans = [starts.wait_at("gate"), newcomer.wait_at("gate")]
    late_cursor = newest_cursor(workspace)
    assert cluster.store.terminate() == 0
    run_shell(restore, env=env, cwd=cluster.folder)
    cluster.store.start()

    # What the backup had is whole, and what came later is gone, with its tools.
    assert workspace.task(finished.id).output == "Done."
    assert "Looking." in [entry.text for entry in workspace.log(finished.id)]
    assert b"+kept" in workspace.client.diff(task=finished.id)[1]
    with pytest.raises(NotFound):
        workspace.task(lost)
    set_paused(workspace, "starts", False)
    eventually(lambda: not any(run.alive for run in orphans))

    # A run that spans the restore goes on. What ran after the backup runs again.
    stays.open("gate")
    assert {workspace.finished(task).status for task in (staying, ending, starting)} == {
        TASK_STATUS_COMPLETED
    }
    assert [len(script.runs) for script in (stays, ends, starts)] == [1, 2, 2]
    assert workspace.task(ending).attempts[0].failure_reason == FAILURE_REASON_RUNTIME_RECOVERY

    # A watcher that had seen what is now undone is told, though newer events have taken those places.
    assert next(workspace.client.watch_events(cursor=early_cursor, timeout=PATIENCE))
    with pytest.raises(OutOfRange) as refusal:
        next(workspace.client.watch_events(cursor=late_cursor, timeout=PATIENCE))
    assert refusal.value.reason == "CURSOR_EXPIRED"


def test_no_backup_or_restore_loses_anything(make_cluster):
    cluster = make_cluster()
    workspace, folder = cluster.workspace(), cluster.folder
    env = {"TASKYARD_DATABASE_URL": cluster.database_url}

    def refusal(*args):
        done = cluster.cli(*args, env=env, check=False)
        assert done.returncode
        return done.stderr

    cluster.cli("backup", "first.db", env=env)
    assert (folder / "first.db").stat().st_mode & 0o077 == 0
    workspace.create_agent("later", provider="claude")
    assert "exists" in refusal("backup", "first.db")
    assert "database itself" in refusal("backup", "taskyard.db", "--force")
    assert "in use" in refusal("restore", "first.db")
    assert "pg_dump" in refusal("backup", "other.db", "--database-url", "postgresql://db/taskyard")

    cluster.store.kill()  # This leaves the newest commits in the second file.
    (folder / "cut.db").write_bytes((folder / "first.db").read_bytes()[:50_000])
    (folder / "empty.db").touch()
    assert all("nothing was changed" in refusal("restore", name) for name in ("cut.db", "empty.db"))
    cluster.cli("restore", "first.db", env=env)
    [aside] = folder.glob("taskyard.db.before-*[0-9]")
    (folder / "taskyard.db").write_bytes(b"damage" * 1000)
    cluster.cli("restore", aside, env=env)
    cluster.store.start()
    assert workspace.client.agents.GetAgent(GetAgentRequest(agent="later")).agent.name == "later"


def newest_cursor(workspace):
    return workspace.client.events.ListEvents(ListEventsRequest(page_size=1000)).events[-1].cursor


def set_paused(workspace, agent, paused):
    request = UpdateAgentRequest(agent={"id": agent, "paused": paused}, update_mask={"paths": ["paused"]})
    workspace.client.agents.UpdateAgent(request)
