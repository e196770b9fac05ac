"""The images that tests/images/build made, each run with its own user, variables and entry point."""

import json
import os
import re
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from taskyard.client import Client
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.deploy.git_host import INSIDE, GitHost
from tests.deploy.work import EVERYDAY_WORK, submit, submit_a_push
from tests.support.certificates import generate_secrets
from tests.support.environment import variables
from tests.support.manual import ROOT
from tests.support.ports import reserve_address
from tests.support.waiting import PATIENCE, eventually

STORE = os.environ.get("TASKYARD_TEST_IMAGES")
BUILDAH = [str(ROOT / "tests/images/buildah"), STORE]
USER = 10001

pytestmark = pytest.mark.skipif(not STORE, reason="`make test-images` builds the images for these tests.")


@pytest.fixture
def inside():
    """Gives the command line that runs a command, or else the entry point, in a new container of an image."""
    assert list(psutil.net_if_addrs()) == ["lo"], "a runtime starts coding tools, so it gets only loopback"
    containers = []

    def buildah(*args):
        return subprocess.check_output([*BUILDAH, *args], text=True).strip()

    def inside(image, *args, command=None, env=None, mounts=None):
        containers.append(buildah("from", "--pull-never", f"localhost/{image}"))
        command = command or json.loads(buildah("inspect", containers[-1]))["OCIv1"]["config"]["Entrypoint"]
        options = [f"--env={name}={value}" for name, value in (env or {}).items()]
        options += [f"--volume={source}:{target}" for target, source in (mounts or {}).items()]
        return [*BUILDAH, "run", *options, containers[-1], "--", *command, *args]

    yield inside
    buildah("rm", *containers)


class Services:
    """The four services of the image `taskyard`, on loopback."""

    def __init__(self, inside, lab, database_url):
        self._inside, self._lab = inside, lab
        self.tokens = tokens = generate_secrets(lab.folder / "secrets").tokens
        store, self.scheduler, self.gateway = reserve_address(), reserve_address(), reserve_address()
        service_token = tokens["TASKYARD_SERVICE_TOKEN"]
        self.processes = [
            self.serve("task-store", env=tokens, listen=store, database_url=database_url),
            self.serve("scheduler", listen=self.scheduler, store=store, service_token=service_token),
            self.serve("gateway", listen=self.gateway, server=self.scheduler),
            self.serve("connector", server=self.scheduler, token=tokens["TASKYARD_CONNECTOR_TOKEN"]),
        ]

    def serve(self, name, image="taskyard", env=None, mounts=None, **settings):
        argv = self._inside(image, "serve", name, env=variables(settings) | (env or {}), mounts=mounts)
        return self._lab.spawn(name, argv, ready="listening on" if "listen" in settings else "connected")

    def client(self):
        return Client(self.scheduler, self.tokens["TASKYARD_MEMBER_TOKEN"], retry_for=PATIENCE)


@pytest.fixture
def services(inside, postgres_url, lab):
    try:
        yield Services(inside, lab, postgres_url)
    finally:
        for process in lab.processes:  # A container outlives a buildah that is killed.
            process.kill_descendants()


def test_the_services_take_a_task_serve_the_console_and_stop_cleanly(services):
    with services.client() as client:
        task_id = submit(client, EVERYDAY_WORK)

    headers = {"authorization": f"Bearer {services.tokens['TASKYARD_MEMBER_TOKEN']}"}
    with httpx.Client(base_url=f"http://{services.gateway}", timeout=PATIENCE) as http:
        answer = http.post("/taskyard.v1.TaskService/GetTask", json={"task": task_id}, headers=headers)
        assert answer.json()["task"]["status"] == "TASK_STATUS_QUEUED"
        page = http.get("/", follow_redirects=True)
        assert http.get(re.search(r'href="([^"]+\.css[^"]*)"', page.text)[1]).is_success
    assert [stop(process) for process in reversed(services.processes)] == [0] * 4


def test_the_runtime_does_tasks_and_stops_cleanly(services, inside, lab):
    host = start_git_host(inside, lab)
    ssh_dir = host.ssh_dir.rename(lab.folder / "git-ssh")
    for file in ssh_dir.iterdir():  # This is how a pod has the files of a Secret.
        os.chown(file, 0, USER)
        file.chmod(0o440)
    runtime = services.serve(
        "runtime-agent",
        image="taskyard-runtime",
        env={"ANTHROPIC_API_KEY": "dummy"},
        mounts={"/etc/taskyard/ssh": ssh_dir},
        server=services.scheduler,
        token=services.tokens["TASKYARD_RUNTIME_TOKEN"],
        data_dir="/var/lib/taskyard/runtime",
        ssh_dir="/etc/taskyard/ssh",
    )

    with services.client() as client:
        everyday = client.wait_for_task(submit(client, EVERYDAY_WORK), timeout=PATIENCE)
        push = client.wait_for_task(submit_a_push(client, host.url), timeout=PATIENCE)

    assert everyday.output.strip() == f"user {USER}, read-only"
    assert push.status == TASK_STATUS_COMPLETED, push.failure_message
    assert host.project.show(push.work.repositories[0].branch, "greeting.txt") == "hello\nworld"
    assert [stop(process) for process in [runtime, *reversed(services.processes)]] == [0] * 5


def test_each_coding_tool_prints_its_pinned_version(inside):
    installer = (ROOT / "tests/tools/install").read_text()
    pinned = dict(re.findall(r"^npm_tool (\w+) \S+ (\S+)", installer, re.M))
    pinned |= dict(re.findall(r"^once (hermes)-(\S+)", installer, re.M))
    script = 'for tool; do said=$("$tool" --version 2>&1); echo "$tool" $said; done'

    # The base's Node was copied from conda's folder, and would look there for OpenSSL's settings.
    env = {"OPENSSL_CONF": "/opt/node/ssl/openssl.cnf"}
    argv = inside("taskyard-runtime", *pinned, command=["sh", "-ec", script, "sh"], env=env)
    said = dict(line.split(" ", 1) for line in subprocess.check_output(argv, text=True).splitlines())

    assert len(pinned) == 9
    assert {tool: said[tool] for tool, version in pinned.items() if version not in said[tool]} == {}


def start_git_host(inside, lab):
    tools = Path(os.environ["TASKYARD_TEST_DEPLOY_TOOLS"])
    host = GitHost(lab.folder / "host", tools, user="taskyard")
    subprocess.run(["chown", "-R", f"{USER}:{USER}", host.folder], check=True)
    # The image's user may not enter root's home, so sshd is mounted elsewhere and told where its helpers are.
    command = ["/opt/sshd/bin/sshd", *host.command[1:]]
    command += [f"-oSshd{part}Path=/opt/sshd/libexec/sshd-{part.lower()}" for part in ("Session", "Auth")]
    argv = inside("taskyard-runtime", command=command, mounts={INSIDE: host.folder, "/opt/sshd": tools})
    sshd = lab.spawn("sshd", argv)
    eventually(lambda: sshd.log, lambda log: "Server listening" in log)
    return host


def stop(process):
    """Send SIGTERM to the container's first process, and give the exit code."""
    inner = {each.pid: each for each in process.descendants() if "buildah" not in each.cmdline()[0]}
    [first] = [each for each in inner.values() if each.ppid() not in inner]
    first.terminate()
    return process.wait()
