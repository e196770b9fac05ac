"""A workspace whose runtimes run as an ordinary user, with bubblewrap on their PATH."""

import json
import shutil
import textwrap

from taskyard.v1 import log_pb2, task_pb2
from taskyard.v1.repository_pb2 import CreateRepositoryRequest
from tests.support.waiting import eventually

# What every agent's script can use. What it puts in `found` is its answer.
_PRELUDE = """
import json, os, socket, subprocess, sys, time, urllib.error, urllib.request
from pathlib import Path

found, prompt, home = {}, sys.stdin.read(), Path.home()

def works(action, *args):
    try:
        action(*args)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True

def sh(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

def get(url, data=None, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, data, headers), timeout=60).read().decode()
    except urllib.error.HTTPError as error:
        return error.code
    except OSError as error:
        return f"failed: {error}"

def gate(name="gate"):
    Path(f"{name}.reached").touch()
    while not Path(f"{name}.open").exists():
        time.sleep(0.02)
"""
# The field `text` is for the provider `command`, and `result` for a script that plays Claude Code.
_ANSWER = """
print(json.dumps({"type": "result", "text": json.dumps(found), "result": json.dumps(found)}))
"""


class Rig:
    def __init__(self, workspace, user):
        self.workspace = workspace
        self.user = user
        self.home = workspace.folder / "a-home"  # of the runtime called "a"
        self.home.mkdir()
        self.add_programs("bwrap")

    def add_programs(self, *names):
        for name in names:
            assert shutil.which(name), f"these tests need {name}"
            (self.workspace.programs / name).symlink_to(shutil.which(name))

    def runtime(self, *args, name="a", env=None, **settings):
        env = {"PATH": str(self.workspace.programs)} | (env or {})
        return self.workspace.runtime(name, *args, env=env, user=self.user, **settings)

    def put(self, path, text="text", mode=0o600):
        """Make a file, with the folders above it, for the runtime's user."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        self.user.give(self.workspace.folder / path.relative_to(self.workspace.folder).parts[0])
        return path

    def repository(self, *args, **options):
        repository = self.workspace.repository(*args, **options)
        self.user.give(repository.path)
        return repository

    def register(self, repository, **settings):
        """Give the repository the name "project" and these settings."""
        record = {"name": "project", "url": str(repository), **settings}
        self.workspace.client.repositories.CreateRepository(CreateRepositoryRequest(repository=record))

    def command(self, source):
        return [str(self.user.python), "-c", _PRELUDE + textwrap.dedent(source) + _ANSWER]

    def agent(self, source="", name="coder", *, sandbox=None, **fields):
        """Create a sandboxed agent that runs a Python script."""
        fields = {"provider": "command", "command": self.command(source)} | fields
        return self.workspace.create_agent(name, sandbox={"enabled": True} | (sandbox or {}), **fields)

    def run(self, agent="coder", **fields):
        """Submit a task, and return it once it has ended."""
        return self.workspace.finished(self.workspace.submit(agent, **fields).id)

    def found(self, task):
        """What the script of a task found, once that has completed."""
        task = self.workspace.finished(task.id)
        assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
        return json.loads(task.output)

    def notices(self, task):
        return [entry.text for entry in self.workspace.log(task.id) if entry.kind == log_pb2.LOG_KIND_NOTICE]

    def wait_at(self, gate="gate"):
        """Wait until a script has reached the gate, and return its folder."""
        return eventually(lambda: list(self.workspace.folder.glob(f"*-data/**/{gate}.reached")))[0].parent
