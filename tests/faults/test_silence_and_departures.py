"""A peer that falls silent, or leaves in mid-stream."""

import socket
from contextlib import closing

import pytest

from taskyard.client import Client
from taskyard.core.errors import Unavailable
from taskyard.v1 import agent_pb2, log_pb2
from tests.support.http import Http
from tests.support.ports import reserve_address
from tests.support.waiting import eventually

# A call that hangs for this long ends with DeadlineExceeded, which none of these tests accepts.
DEADLINE_SECONDS = 15


def list_agents(cluster, workspace):
    with Client(cluster.address, workspace.token, retry_for=0, timeout=DEADLINE_SECONDS) as client:
        return client.agents.ListAgents(agent_pb2.ListAgentsRequest())


def test_calls_to_a_silent_store_fail_before_their_deadline(make_cluster):
    cluster = make_cluster(cabled=True)
    workspace = cluster.workspace()
    [to_store] = cluster.cables["scheduler-1"]

    to_store.cut(silent=True)

    for _ in range(3):  # The first is on the dead connection, and the next waits for a new one.
        with pytest.raises(Unavailable, match="task-store"):
            list_agents(cluster, workspace)
    to_store.mend()
    eventually(lambda: list_agents(cluster, workspace))


def test_calls_go_to_the_other_store_when_one_is_silent(postgres_url, make_cluster):
    cluster = make_cluster(database_url=postgres_url, stores=2, cabled=True)
    workspace = cluster.workspace()
    workspace.agent("coder")
    client = cluster.client(workspace.token, timeout=DEADLINE_SECONDS)

    cluster.cables["scheduler-1"][0].cut(silent=True)

    for _ in range(4):  # Calls take turns among the stores.
        assert client.agents.ListAgents(agent_pb2.ListAgentsRequest()).agents


def test_calls_through_the_gateway_to_a_silent_scheduler_fail_before_their_deadline(workspace):
    cable, listen = workspace.cable(workspace.cluster.address), reserve_address()
    workspace.serve("gateway", "gateway", "--listen", listen, "--server", cable.address)
    deadline = {"connect-timeout-ms": f"{DEADLINE_SECONDS}000"}

    with Http(f"http://{listen}", workspace.token) as http:
        assert http.rpc("AgentService/ListAgents").is_success
        cable.cut(silent=True)

        for _ in range(2):
            assert http.rpc("AgentService/ListAgents", headers=deadline).json()["code"] == "unavailable"


def test_readers_that_leave_in_the_middle_of_a_log_cause_no_traceback(workspace):
    workspace.runtime()
    workspace.agent("coder", "for number in range(4000): say(f'{number} ' + 'word ' * 400)")
    task = workspace.finished(workspace.submit().id)
    request = log_pb2.WatchTaskLogRequest(task=task.id)
    host, port = workspace.cluster.gateway.address.split(":")
    get = f"GET /api/tasks/{task.id}/log HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {workspace.token}"

    for _ in range(30):
        with closing(workspace.client.logs.WatchTaskLog(request)) as cancelled:
            assert next(cancelled).entries
        with Client(workspace.cluster.address, workspace.token) as hanging_up:
            unfinished = hanging_up.logs.WatchTaskLog(request)
            assert next(unfinished).entries
        unfinished.close()
        with socket.create_connection((host, int(port))) as browser:
            browser.sendall(f"{get}\r\n\r\n".encode())
            assert b" 200 " in browser.recv(100)

    assert len(workspace.log(task.id)) >= 4000
    assert workspace.cluster.take_tracebacks() == ""
