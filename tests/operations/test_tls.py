"""Mutual TLS on every hop between services, and no plain text beyond loopback unless it is asked for."""

import ssl

import httpx
import pytest

from taskyard.client import Client
from taskyard.core.errors import Unauthenticated, Unavailable
from taskyard.v1.agent_pb2 import CreateAgentRequest
from taskyard.v1.task_pb2 import SubmitTaskRequest
from taskyard.v1.token_pb2 import GetCallerRequest
from tests.support.certificates import generate_secrets
from tests.support.environment import variables
from tests.support.lab import Lab
from tests.support.ports import reserve_address
from tests.support.waiting import PATIENCE

ADDRESSES = {name: reserve_address() for name in ("task-store", "scheduler", "gateway")}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return generate_secrets(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    return generate_secrets(tmp_path_factory.mktemp("foreign"))


@pytest.fixture(scope="module")
def services(ours, tmp_path_factory):
    peers = {"store": ADDRESSES["task-store"], "server": ADDRESSES["scheduler"]}
    with Lab(tmp_path_factory.mktemp("tls")) as lab:
        for name, address in ADDRESSES.items():
            env = variables(ours.tls(name) | peers | {"listen": address, "tls_client_ca": ours.ca})
            lab.serve(name, name.replace("-", "_"), env=env | ours.tokens, wait=False)
        env = variables(ours.tls("runtime") | peers | {"token": ours.tokens["TASKYARD_RUNTIME_TOKEN"]})
        lab.serve("runtime", "runtime_agent", env=env, wait=False)
        for process in lab.processes:
            process.wait_ready()
        yield lab


def post_to_gateway(secrets, ca, certificate=None):
    context = ssl.create_default_context(cafile=ca)
    if certificate:
        context.load_cert_chain(certificate["tls_cert"], certificate["tls_key"])
    url = f"https://{ADDRESSES['gateway']}/taskyard.v1.TokenService/GetCaller"
    headers = {"authorization": f"Bearer {secrets.tokens['TASKYARD_MEMBER_TOKEN']}"}
    return httpx.post(url, json={}, headers=headers, verify=context, trust_env=False, timeout=PATIENCE)


def test_a_task_runs_and_its_tool_calls_back(services, ours):
    script = services.script("coder", "result(taskyard('agent', 'list'))")
    with Client(ADDRESSES["scheduler"], ours.tokens["TASKYARD_MEMBER_TOKEN"], **ours.tls("client")) as client:
        agent = {"name": "coder", "provider": "command", "command": script.command}
        client.agents.CreateAgent(CreateAgentRequest(agent=agent))
        task = client.tasks.SubmitTask(SubmitTaskRequest(agent="coder", prompt="Who is there?")).task

        assert "coder" in client.wait_for_task(task.id, timeout=PATIENCE).output


@pytest.mark.parametrize("service", ["task-store", "scheduler"])
def test_a_call_needs_a_certificate_and_a_token_and_checks_the_server(services, ours, foreign, service):
    def call(token=ours.tokens["TASKYARD_MEMBER_TOKEN"], **tls):
        with Client(ADDRESSES[service], token, retry_for=0, **tls) as client:
            return client.tokens.GetCaller(GetCallerRequest()).workspace

    assert call(**ours.tls("client")) == "default"
    with pytest.raises(Unauthenticated):
        call(foreign.tokens["TASKYARD_MEMBER_TOKEN"], **ours.tls("client"))
    plain, no_certificate = {}, {"tls_ca": ours.ca}
    foreign_caller = foreign.tls("client") | {"tls_ca": ours.ca}
    foreign_server = ours.tls("client") | {"tls_ca": foreign.ca}
    for tls in (plain, no_certificate, foreign_caller, foreign_server):
        with pytest.raises(Unavailable):
            call(**tls)


def test_the_gateway_needs_a_certificate_too(services, ours, foreign):
    assert post_to_gateway(ours, ours.ca, ours.tls("client")).json()["workspace"] == "default"
    for certificate in (None, foreign.tls("client")):
        with pytest.raises(httpx.TransportError):
            post_to_gateway(ours, ours.ca, certificate)


@pytest.mark.parametrize("service", ADDRESSES)
def test_plain_text_beyond_loopback_is_refused_at_the_start(lab, ours, service):
    done = lab.cli("serve", service, "--listen", "0.0.0.0:0", env=ours.tokens, check=False)

    assert done.returncode == 2
    [sentence] = done.stderr.splitlines()
    assert "TASKYARD_TLS_CERT" in sentence
    assert "--allow-plaintext" in sentence
