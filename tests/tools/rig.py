"""One real tool, its model stand-in, and a workspace in which to use them."""

import io
import os
import pwd
import shutil
import zipfile
from pathlib import Path

import pytest

from taskyard.v1 import log_pb2, work_pb2
from tests.support.ordinary_user import let_others_pass
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.tools.dialects import TOKENS_IN, TOKENS_OUT
from tests.tools.model import Model
from tests.tools.setups import KEY, SETUPS

PATIENCE = 400  # OpenClaw can take minutes to start on a busy machine.


class Rig:
    """Its agent is named after the tool. An `OrdinaryUser` runs its runtimes, with bubblewrap, if given."""

    def __init__(self, tool, workspace, installed, ordinary_user=None):
        self.tool = tool
        self.workspace = workspace
        self.model = Model()
        self.setup = SETUPS[tool](self.model.url)
        self._programs = workspace.folder / f"{tool}-bin"
        self._programs.mkdir()
        self.path = f"{self._programs}:{workspace.programs}"
        programs = {name: installed / name for name in ("node", tool)}
        if ordinary_user:
            programs["bwrap"] = shutil.which("bwrap")
            if tool == "hermes":
                programs[tool] = ordinary_user.python_program(programs[tool])
        for name, program in programs.items():
            (self._programs / name).symlink_to(program)
        self._ordinary_user = ordinary_user
        needs_another_user = tool == "claude" and os.geteuid() == 0 and not ordinary_user
        self._user = pwd.getpwnam("nobody") if needs_another_user else None
        if self._user:
            let_others_pass(workspace.folder)

    def create_agent(self, **fields):
        fields.setdefault("no_taskyard_mcp", True)  # It takes seconds to start, so few tests ask for it.
        setup = self.setup
        fields |= {"model": setup.model, "env": setup.env, "extra_args": setup.extra_args}
        self.workspace.create_agent(self.tool, provider=self.tool, **fields)

    def runtime(self, name="a"):
        self.furnish(self.workspace.folder / f"{name}-home")
        env = self.setup.login | {"PATH": self.path}
        return self.workspace.runtime(
            name, env=env, run_as=self._user and self._user.pw_name, user=self._ordinary_user
        )

    def furnish(self, home):
        """Leave nothing in a HOME but the tool's settings."""
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        self.setup.write_files(home)
        if self._user:
            os.chown(home, self._user.pw_uid, self._user.pw_gid)

    def mcp_servers(self, witness):
        """A program that creates `witness` when it is asked for its tools, and the stand-in's URL."""
        source = Path(__file__).with_name("mcp_server.js")
        command = [str(self._programs / "node"), shutil.copy(source, self._programs)]
        local = {"name": "local", "command": command, "env": {"WITNESS": str(witness)}}
        return [local, {"name": "remote", "url": f"{self.model.url}/mcp"}]

    def assign(self, title, **fields):
        """Create an issue for the agent, and return it with its task."""
        issue = self.workspace.create_issue(title, assignee=self.tool, **fields)
        return issue, self.workspace.tasks(issue=issue.id)[0]

    def follow_up(self, issue, text):
        Terminal(self.workspace)("issue comment", issue.number, text)
        return self.workspace.tasks(issue=issue.id)[-1]

    def until(self, task, holds):
        return eventually(lambda: self.workspace.task(task.id), holds, timeout=PATIENCE)

    def ended(self, task):
        """The task, once its last attempt has made its last report."""
        return self.until(
            task, lambda task: task.HasField("end_time") and task.attempts[-1].HasField("exit_time")
        )

    def logged(self, task, kind):
        """The text of the log's entries of one kind, with pieces joined."""
        entries = [entry for entry in self.workspace.log(task.id) if entry.kind == kind]
        return "".join(entry.text + ("" if entry.partial else "\n") for entry in entries)

    def notices(self, task):
        return self.logged(task, log_pb2.LOG_KIND_NOTICE)

    def has_saved(self, task, said):
        """Whether the latest checkpoint holds uncommitted files, and a session with that text, if given."""
        client = self.workspace.client
        checkpoints = client.work.ListCheckpoints(work_pb2.ListCheckpointsRequest(task=task.id)).checkpoints
        assert checkpoints
        assert checkpoints[0].work.repositories[0].snapshot_commit
        if said is None:
            return True
        assert checkpoints[0].session_id
        client.download(checkpoints[0].id, "session", part := io.BytesIO())
        with zipfile.ZipFile(part) as archive:
            session = b"".join(map(archive.read, archive.namelist()))
        if KEY.encode() in session:
            pytest.fail("The checkpoint holds the tool's key.")
        return said.encode() in session

    def _let_others_pass(self):
        """Open the way through the test's own temporary folders, which lie under its HOME."""
        for folder in (self.workspace.folder, *self.workspace.folder.parents):
            if folder.is_relative_to(Path.home()) and Path.home().name.startswith("taskyard-test."):
                folder.chmod(0o755)


def replies(usage):
    """How many of the stand-in's replies this usage amounts to."""
    count, rest = divmod(usage.input_tokens, TOKENS_IN)
    assert (rest, usage.output_tokens) == (0, count * TOKENS_OUT), usage
    return count
