"""The services, run with the commands, variables, mounts and names that the manifests give them."""

import json
import queue
import ssl
from contextlib import ExitStack
from uuid import uuid4

import httpx
import pytest

from taskyard.client import Client
from taskyard.core.errors import Unavailable
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import Endpoint
from taskyard.v1 import runtime_stream_pb2, runtime_stream_pb2_grpc, task_pb2, token_pb2, work_pb2
from tests.deploy.work import EVERYDAY_WORK, read_task, submit
from tests.support.metrics import scrape
from tests.support.waiting import PATIENCE


def test_every_probe_passes(kubelet):
    for pod in kubelet.pods.values():
        for kind in {"startupProbe", "livenessProbe", "readinessProbe"} & set(pod.spec):
            assert kubelet.probe(pod, kind), (pod.container.name, kind)


def test_a_task_runs_and_its_files_are_stored(kubelet, client):
    task = client.wait_for_task(submit(client, EVERYDAY_WORK), timeout=PATIENCE)

    assert (task.status, task.output.strip()) == (task_pb2.TASK_STATUS_COMPLETED, "user 10001, read-only")
    assert b"+hello" in client.work.GetDiff(work_pb2.GetDiffRequest(task=task.id)).patch
    log = kubelet.pods[task.attempts[0].runtime_name].process.log
    assert task.id in {json.loads(line).get("task_id") for line in log.splitlines()}


def test_every_gateway_serves_the_api_over_tls(kubelet, overlay, secrets):
    name = "taskyard.example.com" if overlay == "production" else "localhost"
    with httpx.Client(verify=ssl.create_default_context(cafile=secrets.ca)) as http:
        for pod in kubelet.of("gateway"):
            answer = http.post(
                f"https://{pod.container.address}:7680/taskyard.v1.TokenService/GetCaller",
                json={},
                headers={
                    "host": name,
                    "authorization": f"Bearer {secrets.tokens['TASKYARD_OPERATOR_TOKEN']}",
                },
                extensions={"sni_hostname": name},
            )
            assert answer.json()["kind"] == "TOKEN_KIND_OPERATOR"


def test_the_store_and_in_production_the_scheduler_want_a_certificate(kubelet, overlay, secrets):
    def answers(address, **tls):
        with Client(address, secrets.tokens["TASKYARD_MEMBER_TOKEN"], retry_for=0, **tls) as client:
            try:
                return bool(client.tokens.GetCaller(token_pb2.GetCallerRequest()).kind)
            except Unavailable:
                return False

    assert answers("task-store:7601", **secrets.tls("client"))
    assert not answers("task-store:7601", tls_ca=secrets.ca)
    assert answers("scheduler:7600", tls_ca=secrets.ca) == (overlay == "small")
    assert not answers("scheduler:7600", allow_plaintext=True)


def test_runtime_streams_spread_over_the_schedulers(kubelet, secrets):
    def streams():
        pods = kubelet.of("scheduler")
        return [scrape(f"{pod.container.address}:9090").total("taskyard_runtime_streams") for pod in pods]

    def attach(stack):
        channel = stack.enter_context(Endpoint("scheduler:7600", **secrets.tls("runtime")).channel())
        outbox = queue.SimpleQueue()
        outbox.put(runtime_stream_pb2.AttachRequest(hello={"runtime_id": uuid4().hex, "name": "idle"}))
        stack.callback(outbox.put, None)
        stream = runtime_stream_pb2_grpc.RuntimeStreamServiceStub(channel).Attach(
            iter(outbox.get, None), metadata=call_metadata(secrets.tokens["TASKYARD_RUNTIME_TOKEN"])
        )
        stack.callback(stream.cancel)
        assert next(stream).HasField("welcome")

    with ExitStack() as stack:
        for _ in range(60):
            attach(stack)
        kubelet.wait(lambda: sum(streams()) == 62)
        assert min(streams()) >= 10


@pytest.mark.parametrize("overlay", ["production"], indirect=True)
def test_a_run_outlasts_a_rolling_restart_of_everything(kubelet, client):
    task_id = submit(client, "until [ -e /tmp/go ]; do sleep 0.1; done; echo done")
    kubelet.wait(lambda: read_task(client, task_id).status == task_pb2.TASK_STATUS_RUNNING)
    before = set(kubelet.pods)
    busy = kubelet.pods[read_task(client, task_id).attempts[0].runtime_name]

    kubelet.api.kubectl("rollout", "restart", "deployment")
    kubelet.wait(lambda: before & set(kubelet.pods) == {busy.container.name} and busy.stopping)
    (busy.container.mounts["/tmp"][0] / "go").touch()
    kubelet.wait(kubelet.rolled_out)

    task = read_task(client, task_id)
    assert (task.status, len(task.attempts)) == (task_pb2.TASK_STATUS_COMPLETED, 1)
    assert kubelet.exit_codes == dict.fromkeys(before, 0)
