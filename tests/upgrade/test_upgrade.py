"""What a release stored opens in today's code, and its clients work with today's services."""

import json
import sys

import pytest

from taskyard.v1.task_pb2 import TASK_STATUS_RUNNING
from tests.support.collector import Collector
from tests.support.http import Http
from tests.support.lab import TASKYARD
from tests.support.ports import reserve_port
from tests.upgrade.team import Team

pytestmark = pytest.mark.timeout(600)  # The first test installs the release.

# With these, no heartbeat or verdict changes a record between two readings.
STILL = {"heartbeat_interval": "5m", "offline_after": "20m"}


def upgrade(*processes):
    """Kill them all, and start today's code in their place, on the same data and ports."""
    for process in processes:
        process.kill()
    for process in processes:
        process.argv[0] = sys.executable
        process.start()


def differences(before, after, path=""):
    """A line for each value that differs between two trees of JSON."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif before != after:
        yield f"{path} was {before!r}, and is {after!r}"


def check_that_people_change_nothing(workspace):
    """A new person finds the old inbox whole, and her marks leave it so for the old token."""

    def read(*words, token=workspace.token):
        return json.loads(workspace.cli(*words, "--json", env={"TASKYARD_TOKEN": token}).stdout)

    admin = workspace.cluster.create_token(workspace.name, "admin")
    for name in ("ada", "bob"):
        read("person", "create", name, token=admin)
    ada = read("token", "create", "--person=ada", token=admin)["secret"]
    unread = [item["id"] for item in read("inbox", "list")]
    assert [item["id"] for item in read("inbox", "list", token=ada)] == unread != []
    read("inbox", "read", "--all", token=ada)
    assert (read("inbox", "list", token=ada), [item["id"] for item in read("inbox", "list")]) == ([], unread)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


def test_everything_reads_the_same_after_an_upgrade_and_the_work_finishes(
    released, database_url, make_cluster
):
    cluster = make_cluster(python=released, database_url=database_url, **STILL)
    team = Team(cluster.workspace(), released)
    team.begin_work()
    team.interrupt_runtime()
    before = team.read_everything(released)
    assert all(before.values())

    upgrade(cluster.store, cluster.scheduler)

    assert list(differences(before, team.read_everything(released))) == []
    upgrade(team.runtime)
    cluster.python = team.python = sys.executable
    check_that_people_change_nothing(team.workspace)
    team.finish_work()
    with Http(cluster.gateway.url) as http:
        assert http.post(f"/hooks/{team.webhook['secret']}", json={}).is_success


def test_a_releases_cli_sdk_and_runtime_work_with_todays_services(released, make_cluster):
    team = Team(make_cluster(**STILL).workspace(), released)

    team.begin_work()
    team.interrupt_runtime()
    team.runtime.start()
    team.finish_work()

    found = team.read_everything(released)
    assert all(found.values())
    assert any("+naïve ☃" in task.get("diff", "") for task in found["tasks"])
    assert {task["id"] for task in found["tasks"]} == {task.id for task in team.workspace.tasks()}


def test_a_releases_runtime_runs_a_traced_task(released, make_cluster):
    with Collector() as collector:
        workspace = make_cluster(env=collector.env, **STILL).workspace()
        workspace.runtime(python=released)
        workspace.agent("coder")

        task = workspace.finished(workspace.submit("coder").id)

        assert task.output == "Done."
        collector.wait_for(
            task,
            """
            scheduler SubmitTask
              task-store SubmitTask
                task-store task
                  task-store wait
                  task-store attempt
            """,
        )


def test_a_releases_runtime_is_steered_and_paused_with_only_what_it_knows(released, make_cluster):
    workspace = make_cluster(**STILL).workspace()
    workspace.runtime(python=released)
    script = workspace.agent(source="session(); write('shed.txt', 'red'); gate(f'gate-{run}')")
    issue = workspace.create_issue(assignee="coder")
    task_id = script.wait_at("gate-1").task_id
    workspace.wait_for_status(task_id, TASK_STATUS_RUNNING)

    assert "next turn" in workspace.cli("task", "steer", task_id, "Make it green.").stdout
    assert "earlier release" in workspace.cli("task", "diff", task_id, check=False).stderr
    workspace.cli("task", "pause", task_id)
    assert "+red" in workspace.cli("issue", "diff", issue.number).stdout
    workspace.cli("task", "resume", task_id)
    assert script.wait_at("gate-2").prompt.count("Make it green.") == 1

    assert "next turn" in workspace.cli("issue", "comment", issue.number, "--now", "Add a door.").stdout
    script.open("gate-2")
    follow_up = script.wait_at("gate-3")
    assert follow_up.resumed == workspace.task(task_id).session_id
    assert (follow_up.prompt.count("Make it green."), follow_up.prompt.count("Add a door.")) == (0, 1)


def test_a_releases_runtime_goes_on_from_a_hand_back_and_from_a_rewind(released, make_cluster):
    workspace = make_cluster(**STILL).workspace()
    workspace.runtime(python=released)
    source = "session(); note('found', [read('shed'), read('door')]); write('shed', f'coat {run}')"
    script, project = workspace.agent(source=source), workspace.repository()
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(project)}])
    first = workspace.settled(issue.id).work

    workspace.cli("issue", "take", issue.number, cwd=project.path)
    (project.path / "door").write_text("red")
    workspace.cli("issue", "hand-back", issue.number, cwd=project.path)
    workspace.settled(issue.id)
    workspace.cli("issue", "rewind", issue.number, "--to", first.task_id)
    workspace.cli("issue", "comment", issue.number, "Another way.")
    workspace.settled(issue.id)

    assert [run.notes["found"] for run in script.runs[1:]] == [["coat 1", "red"], ["coat 1", None]]


def test_up_opens_the_home_that_a_release_left(released, lab):
    old = released.with_name("taskyard")
    up = lab.spawn("up", [old, "up", f"--port={reserve_port()}", "--http-port=0"], ready="ready")
    project = lab.repository()
    lab.cli("agent", "create", "adder", "--provider=command", "--command=sh -c 'echo x >> xs'", program=old)
    lab.cli("run", "Add a line", "--repo=.", cwd=project, program=old)
    assert up.terminate() == 0

    up.argv[0] = str(TASKYARD)
    up.start()

    # The migration fills in the columns that these filters read.
    assert (
        "Add a line"
        in lab.cli("issue", "list", "--unmerged", "--status=review_pending", "--repo", project.path).stdout
    )
    lab.cli("issue", "comment", "1", "And another.")
    lab.cli("issue", "wait", "1")
    assert "+x\n+x\n" in lab.cli("issue", "diff", "1").stdout
    assert up.terminate() == 0
