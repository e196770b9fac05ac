"""A store whose database is not up yet waits for it."""

from urllib.parse import urlsplit

import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from taskyard.rpc.channels import Endpoint
from tests.support.environment import variables
from tests.support.lab import TASKYARD
from tests.support.ports import reserve_address
from tests.support.waiting import PATIENCE, eventually


def start_store(lab, database_url):
    settings = {"database_url": database_url, "service_token": "s" * 32, "operator_token": "o" * 32}
    addresses = {"listen": reserve_address(), "health_listen": reserve_address()}
    return lab.serve("store", "task_store", env=variables(settings | addresses), wait=False)


def is_healthy(store, service=""):
    with Endpoint(store.env["TASKYARD_HEALTH_LISTEN"]).channel() as channel:
        request = HealthCheckRequest(service=service)
        answer = HealthStub(channel).Check(request, timeout=PATIENCE, wait_for_ready=True)
    return answer.status == HealthCheckResponse.SERVING


@pytest.fixture
def waiting_store(postgres_url, lab):
    """A store that has found its database out of reach. Its `cable` leads there."""
    server = urlsplit(postgres_url).netloc.rpartition("@")[2]
    cable = lab.cable(server)
    cable.cut()
    store = start_store(lab, postgres_url.replace(server, cable.address))
    store.cable = cable
    eventually(lambda: "not ready" in store.log or not store.running)
    assert store.running, store.log
    return store


def test_a_store_waits_for_its_database_and_says_that_it_is_not_ready(waiting_store):
    assert (is_healthy(waiting_store), is_healthy(waiting_store, "liveness")) == (False, True)
    assert waiting_store.output == ""

    waiting_store.cable.mend()

    waiting_store.wait_ready()
    assert is_healthy(waiting_store)


def test_a_store_that_waits_can_be_stopped(waiting_store):
    assert waiting_store.terminate() == 0


def test_a_store_does_not_wait_for_a_file_that_is_no_database(lab):
    (lab.folder / "notes.txt").write_text("These are notes. " * 100)

    store = start_store(lab, f"sqlite:///{lab.folder / 'notes.txt'}")

    assert store.wait() == 1
    assert "TASKYARD_DATABASE_URL" in store.log


def test_a_store_does_not_wait_for_a_server_that_refuses_it(postgres_url, lab):
    store = start_store(lab, f"{postgres_url}_misspelt")

    assert store.wait() == 1
    assert "does not exist); check TASKYARD_DATABASE_URL" in store.log


def test_up_says_what_it_is_waiting_for(lab):
    env = variables({"database_url": f"postgresql://me:hunter2@{reserve_address()}/taskyard"})

    up = lab.spawn("up", [TASKYARD, "up", "--no-runtime", "--port=0", "--http-port=0"], env=env)

    eventually(lambda: "The task-store is not ready" in up.log or not up.running)
    assert "waiting for the database" in up.log
    assert "hunter2" not in up.log
    assert up.terminate() == 0
