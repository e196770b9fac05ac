"""The scheduler says in one sentence why it cannot start or cannot serve."""

import pytest

from taskyard.client import Client
from taskyard.core.errors import Unauthenticated, Unavailable
from taskyard.v1 import agent_pb2
from tests.support.environment import variables
from tests.support.ports import reserve_address
from tests.support.waiting import eventually


def start_scheduler(lab, cluster, **settings):
    usual = {
        "listen": reserve_address(),
        "store": cluster.store.address,
        "service_token": cluster.service_token,
    }
    return lab.serve("scheduler", "scheduler", env=variables(usual | settings), wait=False)


@pytest.mark.parametrize(
    ("settings", "exit_code", "names"),
    [
        ({"service_token": "not-the-token-of-the-store"}, 1, ["TASKYARD_SERVICE_TOKEN"]),
        (
            {"heartbeat_interval": "30s", "offline_after": "45s"},
            2,
            ["TASKYARD_HEARTBEAT_INTERVAL", "TASKYARD_OFFLINE_AFTER"],
        ),
    ],
    ids=["wrong service token", "contradicting settings"],
)
def test_it_refuses_to_start_and_names_the_setting(lab, cluster, settings, exit_code, names):
    scheduler = start_scheduler(lab, cluster, **settings)

    assert scheduler.wait() == exit_code
    [sentence] = scheduler.log.splitlines()
    assert all(name in sentence for name in names)
    assert scheduler.output == ""


@pytest.mark.parametrize("token", ["", "never-given-out-by-the-store", "the services' own"])
def test_it_lends_no_caller_its_own_authority(cluster, token):
    client = cluster.client(cluster.service_token if token == "the services' own" else token)

    with pytest.raises(Unauthenticated, match="token"):
        client.agents.ListAgents(agent_pb2.ListAgentsRequest())


def test_it_names_a_store_that_is_out_of_reach_and_serves_once_that_is_back(lab, workspace):
    cable, address = lab.cable(workspace.cluster.store.address), reserve_address()
    cable.cut()
    scheduler = start_scheduler(lab, workspace.cluster, store=cable.address, listen=address)
    eventually(lambda: "cannot use the task-store" in scheduler.log)
    workspace.agent("coder")

    with Client(address, workspace.token, retry_for=0) as client:
        with pytest.raises(Unavailable, match="Cannot reach the task-store"):
            client.agents.ListAgents(agent_pb2.ListAgentsRequest())
        assert scheduler.output == ""

        cable.mend()
        scheduler.wait_ready()
        [agent] = client.agents.ListAgents(agent_pb2.ListAgentsRequest()).agents
    assert agent.name == "coder"
