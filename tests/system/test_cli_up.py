"""`taskyard up`, as a process."""

import json
import re
import shlex
import signal
import socket
from pathlib import Path

import httpx
import psutil
import pytest

from taskyard.cli.serve import SERVICES
from tests.support.http import Http
from tests.support.lab import TASKYARD
from tests.support.processes import is_alive
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

ANY_PORTS = "--port 0 --http-port 0"


@pytest.fixture
def taskyard(lab):
    return Terminal(lab, TASKYARD_RETRY_FOR="1m")


def start(lab, *options, **env):
    return lab.spawn("up", [TASKYARD, "up", *ANY_PORTS.split(), *options], env=env, ready="ready")


def services(up):
    found = {}
    for child in psutil.Process(up.pid).children():
        found |= {name: child for name in SERVICES if is_alive(child) and name in child.cmdline()}
    return found


def saved_token(lab):
    return json.loads(Path(lab.env["TASKYARD_HOME"], "profile.json").read_text())["token"]


def test_up_sets_itself_up_restarts_what_dies_and_stops_in_order(lab, taskyard):
    (lab.programs / "pi").write_text("#!/bin/sh\necho 1.2.3\n")
    (lab.programs / "pi").chmod(0o755)
    coder = lab.script("coder", "session(); gate()")
    up = start(lab, TASKYARD_DRAIN_TIMEOUT="100ms")

    profile = Path(lab.env["TASKYARD_HOME"], "profile.json")
    console, link = re.search(r"(http://\S+)/login#token=(\w+)", up.output).groups()
    token = saved_token(lab)
    with Http(console) as browser:
        assert [
            browser.post("/login", data={"token": link}, headers={"origin": console}).status_code
            for _ in range(2)
        ] == [204, 401]
    assert token not in up.output
    assert taskyard.json("whoami")["person"] == taskyard.json("person list")[0]["name"]
    children = services(up)
    assert profile.stat().st_mode & 0o777 == 0o600
    assert [(each["name"], each["wait_for_quota"]) for each in taskyard.json("agent list")] == [("pi", True)]
    assert not any(token in " ".join(child.cmdline()) for child in children.values())
    assert "TASKYARD_SERVICE_TOKEN" not in children["runtime-agent"].environ()
    assert " ".join(up.log.split()).startswith("Warning: Agent pi has no sandbox")  # bwrap is not on the PATH
    assert str(up.pid) in lab.cli("up", *ANY_PORTS.split(), check=False).stderr

    taskyard("agent delete pi")
    taskyard("agent create coder --provider command --command", shlex.join(coder.command))
    task = taskyard.json("task submit Work --agent coder")["id"]
    coder.wait_at()
    for name in ("task-store", "scheduler", "gateway"):
        children[name].kill()
    eventually(lambda: up.log.count("starting again") == 3)
    assert taskyard.json("task get", task)["status"] in ("TASK_STATUS_DISPATCHED", "TASK_STATUS_RUNNING")
    eventually(lambda: answers(console))
    eventually(lambda: "online" in taskyard("runtime list").out)

    up.signal(signal.SIGINT)
    assert up.wait() == 0
    assert not coder.runs[0].alive
    assert not any(child.ppid() == up.pid for child in up.descendants())

    coder.open()
    up.start()
    attempts = taskyard.json("task wait", task)["attempts"]
    assert [attempt["status"] for attempt in attempts] == [
        "ATTEMPT_STATUS_RELEASED",
        "ATTEMPT_STATUS_COMPLETED",
    ]
    assert saved_token(lab) == token
    assert [agent["name"] for agent in taskyard.json("agent list")] == ["coder"]


def answers(console):
    try:
        return httpx.get(f"{console}/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def test_nothing_outlives_a_killed_up_and_the_next_one_recovers_a_workflow(lab, taskyard):
    coder = lab.script("coder", "session()\nif run == 2: gate()")
    up = start(lab, TASKYARD_RETRY_BACKOFF="100ms")
    taskyard("agent create coder --provider command --command", shlex.join(coder.command))
    nodes = "[{id: a, agent: coder}, {id: b, agent: coder, needs: a}]"
    taskyard("apply -f -", input=f"{{kind: Workflow, name: w, nodes: {nodes}}}")
    taskyard("issue create Work --workflow w --start")
    coder.wait_at()

    up.kill()
    eventually(up.descendants, lambda left: not left)
    up.start()

    issue = taskyard.json("issue wait 1 --timeout 1m")
    assert (issue["status"], issue["retry_count"], len(coder.runs)) == ("ISSUE_STATUS_COMPLETED", 1, 3)


def test_without_a_runtime_one_started_by_hand_finds_the_server(lab, taskyard):
    up = start(lab, "--no-runtime")
    assert taskyard.json("runtime list") == []

    lab.spawn("runtime", [TASKYARD, "serve", "runtime-agent", "--name", "mine"], ready="connected as mine")

    assert "taskyard serve runtime-agent" in up.output
    assert up.terminate() == 0


def test_a_taken_port_is_named(taskyard):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]

        refusal = taskyard(f"up --port 0 --http-port {port}", code=1).err

    assert f"Port {port} is taken" in refusal
    assert "--http-port" in refusal


def test_settings_that_contradict_each_other_stop_everything(lab):
    timings = {"TASKYARD_HEARTBEAT_INTERVAL": "10s", "TASKYARD_OFFLINE_AFTER": "5s"}

    done = lab.cli("up", *ANY_PORTS.split(), env=timings, check=False)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert all(name in done.stderr for name in timings)


def test_moving_between_a_teams_server_and_up_loses_no_token(lab, taskyard, workspace):
    team = workspace.cluster.address
    taskyard("login", team, "--token", workspace.token)
    up = start(lab, "--no-runtime")
    token = saved_token(lab)
    assert f"taskyard login {team}" in up.log
    assert taskyard.json("workspace list --server", team)[0]["name"] == workspace.name

    assert f"in workspace {workspace.name}" in taskyard("login", team).out
    up.terminate()
    up.start()
    assert saved_token(lab) == token
    up.terminate()
