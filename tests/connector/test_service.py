"""The connector's process, and the workers that it keeps."""

import queue
import time

import pytest

from taskyard.client import paged
from taskyard.connector.roster import Roster
from taskyard.connector.settings import ConnectorSettings
from taskyard.connector.workers import WorkerKind
from taskyard.core.errors import Unavailable
from taskyard.v1 import agent_pb2
from taskyard.v1.event_pb2 import RECORD_KIND_AGENT
from tests.support.waiting import PATIENCE


def test_workers_follow_their_records_and_start_again_after_a_failure(workspace):
    news, failures = queue.SimpleQueue(), [Unavailable("Not now.")]

    def serve(worker):
        if failures:
            raise failures.pop()
        news.put(f"serving {worker.record.model}")
        worker.stopping.wait()
        news.put(f"stopped {worker.record.model}")

    def agents(client):
        return paged(client.agents.ListAgents, agent_pb2.ListAgentsRequest())

    def update(**fields):
        workspace.client.agents.UpdateAgent(agent_pb2.UpdateAgentRequest(agent={"id": "a", **fields}))

    kind = WorkerKind("agent", (RECORD_KIND_AGENT,), agents, lambda agent: agent.model, serve)
    settings = ConnectorSettings(server=workspace.cluster.address, token=workspace.connector_token)
    roster = Roster([kind], settings, workspace.name)
    roster.start()
    try:
        workspace.create_agent("a", provider="claude", model="one")
        assert news.get(timeout=PATIENCE) == "serving one"
        update(description="This is no part of the worker's set-up.")
        update(model="two")
        assert {news.get(timeout=PATIENCE), news.get(timeout=PATIENCE)} == {"stopped one", "serving two"}
        workspace.client.agents.DeleteAgent(agent_pb2.DeleteAgentRequest(agent="a"))
        assert news.get(timeout=PATIENCE) == "stopped two"
    finally:
        roster.stop()
        roster.join(time.monotonic() + PATIENCE)
    assert news.empty()


def test_it_stops_cleanly(workspace):
    assert workspace.connector().terminate() == 0


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["--token", "wrong"], "The token is not known here"),
        (["--console-url", "example.com"], "TASKYARD_CONSOLE_URL: write it like https://"),
        (["--connector-host", "https://example.com"], "is not a host"),
    ],
)
def test_it_refuses_to_start_with_a_sentence(workspace, arguments, sentence):
    done = workspace.cli("serve", "connector", *arguments, check=False)
    assert done.returncode
    assert sentence in done.stderr
