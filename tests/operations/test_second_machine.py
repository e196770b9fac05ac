"""`up --listen`, `runtime invite` and `join`, on two network namespaces that a veth pair joins."""

import base64
import json
import plistlib
import re
import shlex
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from taskyard.cli import certificates, user_service
from tests.support.lab import TASKYARD, Lab
from tests.support.waiting import PATIENCE, eventually

IP = shutil.which("ip", path="/usr/sbin:/usr/bin:/sbin:/bin")
UNSHARE, NSENTER = shutil.which("unshare"), shutil.which("nsenter")
IDLE = [shutil.which("sh"), "-c", f"echo made; exec {shutil.which('sleep')} 600"]

pytestmark = pytest.mark.skipif(not (IP and UNSHARE), reason="it needs Linux with iproute2")


class Host:
    """A lab whose commands run in a network namespace."""

    def __init__(self, lab, beside=None):
        self.lab = lab
        making = [*beside.enter, UNSHARE, "--net"] if beside else [UNSHARE, "--map-root-user", "--net"]
        self.pid = lab.spawn("namespace", [*making, *IDLE], ready="made").pid
        self.enter = [NSENTER, "--target", str(self.pid), "--user", "--net", "--preserve-credentials"]
        self.ip("link set lo up")

    def ip(self, words):
        subprocess.run([*self.enter, IP, *words.split()], check=True)

    def start(self, name, line, ready):
        return self.lab.spawn(name, [*self.enter, TASKYARD, *shlex.split(line)], ready=ready)

    def run(self, line, code=0, **env):
        argv = [*self.enter, TASKYARD, *shlex.split(line)]
        done = subprocess.run(argv, env=self.lab.env | env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == code, done
        return done.stdout if code == 0 else done.stderr

    def invite(self):
        [line] = self.run("runtime invite").splitlines()
        return line.removeprefix("taskyard ")


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("server")) as first, Lab(tmp_path_factory.mktemp("laptop")) as second:
        server = Host(first)
        laptop = Host(second, beside=server)
        server.ip(f"link add wire type veth peer name wire netns {laptop.pid}")
        for number, host in enumerate((server, laptop), 1):
            host.ip(f"address add 10.77.0.{number}/24 dev wire")
            host.ip("link set wire up")
        server.up = server.start("up", "up --listen 0.0.0.0", ready="ready")
        yield server, laptop


def test_the_printed_line_alone_brings_a_runtime_online_over_tls_and_works_once(hosts):
    server, laptop = hosts
    assert "https://10.77.0.1:7680/" in server.up.output
    line = server.invite()
    assert line.startswith("join 10.77.0.1:7600 ")
    joined = laptop.start("join", f"{line} --name laptop --label kind=laptop", ready="connected as laptop")

    server.run("agent create remote --provider command --label kind=laptop --command 'taskyard agent list'")
    task = json.loads(server.run("task submit hello --agent remote --json"))
    finished = json.loads(server.run(f"task wait {task['id']} --json"))
    assert (finished["attempts"][0]["runtime_name"], "remote" in finished["output"]) == ("laptop", True)
    assert "Drained" in server.run("runtime drain laptop")

    joined.terminate()
    assert "has been used" in laptop.run(line, code=1)
    elsewhere = laptop.lab.folder / "another-runtime"
    assert "not this runtime's own" in laptop.run(f"serve runtime-agent --data-dir {elsewhere}", code=1)


def test_a_server_with_another_authority_and_a_cut_line_are_refused_and_use_nothing_up(hosts, tmp_path):
    server, laptop = hosts
    line, fresh = server.invite(), {"TASKYARD_HOME": str(tmp_path / "home"), "TASKYARD_RETRY_FOR": "1s"}
    other = ssl.PEM_cert_to_DER_cert(certificates.issue(tmp_path / "tls", ["localhost"]).ca.read_text())
    changed = f"{line.rpartition(' ')[0]} {base64.b64encode(other).decode()}"
    assert "does not have the certificate authority" in laptop.run(changed, code=1, **fresh)
    assert "copy it again" in laptop.run(line[:-40], code=2, **fresh)
    assert "leave out --service" in laptop.run(f"{line} --service", code=1, **fresh)

    systemctl = laptop.lab.programs / "systemctl"
    systemctl.write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n')
    systemctl.chmod(0o755)
    laptop.run(f"{line} --service --name 'my 100% laptop'", **fresh)
    assert "--user enable taskyard-runtime.service" in (tmp_path / "calls").read_text()

    unit = Path(laptop.lab.env["HOME"], ".config/systemd/user/taskyard-runtime.service").read_text()
    [command] = re.findall("^ExecStart=(.*)", unit.replace("%%", "%"), re.M)
    env = dict(shlex.split(each)[0].split("=", 1) for each in re.findall("^Environment=(.*)", unit, re.M))
    assert "ty_runtime_" not in unit
    laptop.lab.spawn(
        "unit", [*laptop.enter, *shlex.split(command)], env=env, ready="connected as my 100% laptop"
    )
    eventually(lambda: "my 100% laptop" in server.run("runtime list --json"))


def test_the_authority_is_kept_and_its_key_is_private(tmp_path):
    first = certificates.issue(tmp_path / "tls", ["one.example"]).ca.read_bytes()
    assert certificates.issue(tmp_path / "tls", ["two.example"]).ca.read_bytes() == first
    assert {key.stat().st_mode & 0o777 for key in (tmp_path / "tls").glob("*.key")} == {0o600}


def test_a_launchd_agent_holds_the_command_and_is_restarted_only_after_a_failure(tmp_path):
    argv = ["/usr/bin/python3", "--name", "a <b> & c"]
    agent = plistlib.loads(user_service.launchd_agent(argv, {"PATH": "/bin"}, tmp_path / "log").content)
    assert (agent["ProgramArguments"], agent["KeepAlive"]) == (argv, {"SuccessfulExit": False})
