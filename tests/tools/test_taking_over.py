"""A person takes the real tools' conversations over at a terminal, and rewinds them."""

import json
import os
import pty
import re
import select
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.lab import TASKYARD
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.tools.model import Hang, Say, Shell
from tests.tools.rig import PATIENCE
from tests.tools.setups import KEY


class Screen:
    """A terminal, as a person sees and types at it."""

    def __init__(self, descriptor):
        self._descriptor, self._shown = descriptor, b""

    def text(self):
        while select.select([self._descriptor], [], [], 0)[0]:
            try:
                self._shown += (new := os.read(self._descriptor, 65536))
            except OSError:  # The program has ended.
                break
            if b"\x1b[6n" in new:  # It asks where the cursor is.
                self.type("\x1b[1;1R")
        return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", self._shown.decode(errors="replace"))

    def wait_for(self, word):
        eventually(self.text, lambda text: word in text, timeout=PATIENCE)

    def type(self, keys):
        os.write(self._descriptor, keys.encode())


@contextmanager
def at_terminal(argv, cwd, env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(argv, cwd=cwd, env=env, start_new_session=True, **streams) as program:
        os.close(theirs)
        try:
            yield Screen(ours), program
        finally:
            if program.poll() is None:
                os.killpg(program.pid, 9)
            os.close(ours)


def home_of_a_person(rig, clone):
    """The variables of someone who has used the tool before, and trusts their own clone."""
    rig.furnish(home := rig.workspace.folder / "person")
    known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
    (home / ".claude.json").write_text(
        json.dumps(known | {"projects": {str(clone): {"hasTrustDialogAccepted": True}}})
    )
    if (config := home / ".codex/config.toml").exists():
        config.write_text(f'{config.read_text()}\n[projects."{clone}"]\ntrust_level = "trusted"\n')
    return rig.setup.login | rig.setup.env | {"HOME": str(home), "PATH": rig.path, "TERM": "xterm-256color"}


@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_a_persons_turn_and_edit_reach_the_agent_and_can_be_rewound(tool, make_rig, workspace):
    rig, project, clone = make_rig(tool), workspace.repository(), workspace.repository("clone", {})
    clone.git("pull", "--quiet", project, "main")
    rig.runtime()
    rig.create_agent()
    rig.model.plan(Shell("echo red > shed"), Say("Painted."), Shell("echo half > pergola"), Hang())
    issue, first = rig.assign("Paint the shed", repositories=[{"url": str(project)}])
    rig.ended(first)
    rig.follow_up(issue, "Now the pergola.")
    assert rig.model.hanging.wait(PATIENCE)

    rig.model.plan(Say("Teal-it-is."))
    person = home_of_a_person(rig, clone)
    command = [TASKYARD, "issue", "take", "1", "--open", "--", "Which colour suits it?"]
    with at_terminal(command, clone.path, workspace.env | person) as (screen, program):
        screen.wait_for("Teal-it-is.")
        eventually(
            lambda: (screen.type("\x04"), screen.text(), program.poll())[-1] is not None, timeout=PATIENCE
        )
    assert program.returncode == 0, screen.text()
    assert rig.model.requests[-1].heard("user", "Now the pergola.")
    if tool == "codex":  # The agent's freedom from approvals stays behind.
        [rollout] = Path(person["HOME"]).glob(".codex/sessions/*/*/*/*.jsonl")
        records = map(json.loads, rollout.read_text().splitlines())
        *_, turn = (each["payload"] for each in records if each["type"] == "turn_context")
        assert (turn["approval_policy"], turn["sandbox_policy"]["type"]) == ("on-request", "workspace-write")
    assert (clone.path / "pergola").read_text() == "half\n"
    (clone.path / "shed").write_text("edited-by-hand\n")

    rig.model.plan(Shell("touch ~/unconfined && cat shed"), Say("Finished."))
    Terminal(workspace, **person)("issue hand-back 1 'Finish the pergola.'", cwd=clone.path)

    sequel, request = rig.ended(workspace.tasks()[-1]), rig.model.requests[-1]
    assert (sequel.output, sequel.session_id, sequel.attempts[0].resumed) == (
        "Finished.",
        rig.ended(first).session_id,
        True,
    )
    for role, text in [
        ("assistant", "Painted."),
        ("user", "Which colour suits it?"),
        ("assistant", "Teal-it-is."),
        ("user", "Finish the pergola."),
        ("tool", "edited-by-hand"),
    ]:
        assert request.heard(role, text), text

    rig.model.plan(Shell("cat shed; ls"), Say("Again."))
    Terminal(workspace)("issue rewind 1 --to", first.id)
    assert rig.ended(rig.follow_up(issue, "Do the gate instead.")).output == "Again."

    request = rig.model.requests[-1]
    assert request.heard("assistant", "Painted.")
    assert request.heard("tool", "red")
    assert [
        text for text in ("pergola", "Teal-it-is", "edited-by-hand") if text in json.dumps(request.turns)
    ] == []
