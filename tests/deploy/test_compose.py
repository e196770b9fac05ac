"""The Compose file, as docker-compose reads it, and its services as processes."""

import json
import subprocess
from pathlib import Path

import httpx
import pytest

from taskyard.client import Client
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.deploy.engine import Container
from tests.deploy.work import EVERYDAY_WORK, submit
from tests.support.manual import ROOT
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
def services(engine, secrets):
    argv = ["docker-compose", "-f", ROOT / "deploy/compose.yaml", "--env-file", secrets.folder / "tokens.env"]
    # Without resolution, a developer's own keys in tool-keys.env stay out of the test.
    argv += ["config", "--format=json", "--no-env-resolution"]
    return json.loads(subprocess.check_output(argv, env=engine.lab.env))["services"]


def test_only_neighbours_share_a_network_and_ports_stay_on_loopback(services):
    def reaching(target):
        networks = services[target]["networks"].keys()
        return {name for name, service in services.items() if networks & service["networks"].keys()} - {
            target
        }

    assert reaching("postgres") == {"task-store"}
    assert reaching("task-store") == {"postgres", "scheduler"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    for build in (service["build"] for service in services.values() if "build" in service):
        assert Path(build["context"], build["dockerfile"]).is_file()


def test_the_services_run_a_task(engine, services, secrets):
    containers = {name: as_container(engine, name, service) for name, service in services.items()}
    engine.network.publish([(name, container.address) for name, container in containers.items()])
    database = containers.pop("postgres")
    engine.start(database)
    check = engine.inside(database, services["postgres"]["healthcheck"]["test"][1:])
    eventually(lambda: subprocess.run(check, capture_output=True).returncode == 0)
    for process in [engine.start(container) for container in containers.values()]:
        process.wait_for_line("connected" if process.name in ("runtime", "connector") else "listening on")
    token = secrets.tokens["TASKYARD_MEMBER_TOKEN"]

    with Client("scheduler:7600", token, allow_plaintext=True) as client:
        task = client.wait_for_task(submit(client, EVERYDAY_WORK), timeout=PATIENCE)

    assert task.status == TASK_STATUS_COMPLETED
    headers = {"host": "localhost:7680", "authorization": f"Bearer {token}"}
    answer = httpx.post(
        "http://gateway:7680/taskyard.v1.TaskService/GetTask", json={"task": task.id}, headers=headers
    )
    assert answer.json()["task"]["output"].strip() == "user 10001, read-only"


def as_container(engine, name, service):
    writable = [volume["target"] for volume in service.get("volumes", [])]
    writable += [entry.partition(":")[0] for entry in service.get("tmpfs", [])]
    if not service.get("read_only"):
        writable += ["/tmp", "/var/run/postgresql"]
    return Container(
        name=name,
        image=service["image"],
        args=service["command"] or [],
        env=service["environment"],
        address=engine.network.new_address(),
        mounts={path: (engine.volume(f"{name}{path}"), False) for path in writable},
    )
