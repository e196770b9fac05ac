"""A message sent during a long command reaches each real tool's model once, in the same conversation."""

import io
import shutil
import threading
import zipfile

import pytest

from taskyard.core import messages
from taskyard.v1 import task_pb2 as tasks
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.tools.model import Hang, Say
from tests.tools.rig import PATIENCE, replies
from tests.tools.setups import SETUPS, TAKE_MESSAGES
from tests.tools.steering import start_long_command

ADVICE = "Use the green paint."


def answer_only_the_advice(request):
    """While it is being stopped, Gemini may still tell the model that its command was killed."""
    return Say("Painted green.") if ADVICE in request.body else Hang()


@pytest.mark.parametrize("tool", SETUPS)
def test_a_message_sent_during_a_long_command_arrives_once(tool, make_rig, workspace):
    rig = make_rig(tool)
    home = rig.runtime().home
    rig.create_agent()
    settings = {name: (home / name).read_text() for name in rig.setup.files}
    repositories = [{"url": str(workspace.repository())}]
    issue, task = start_long_command(rig, home, *[answer_only_the_advice] * 2, repositories=repositories)

    message = workspace.client.live.steer(task.id, ADVICE, wait=PATIENCE)
    # A tool that takes the message itself has it while its command still runs. The others were stopped.
    assert message.state in (
        [messages.DELIVERED] if tool in TAKE_MESSAGES else [messages.DELIVERED, messages.READ]
    )
    assert (ADVICE in rig.model.requests[-1].body) == (tool not in TAKE_MESSAGES)
    (home / "end").touch()
    task = rig.ended(task)

    assert (task.status, task.output) == (tasks.TASK_STATUS_COMPLETED, "Painted green.")
    assert (len(task.attempts), [each.state for each in task.messages]) == (1, [messages.READ])
    heard = [request.body.count(ADVICE) for request in rig.model.requests]
    assert heard in ([[0, 1], [0, 0, 1]] if tool == "gemini" else [[0, 1]])
    assert "could not be resumed" not in rig.notices(task)
    assert rig.model.requests[-1].heard("user", "Paint the shed")
    assert ADVICE in rig.notices(task)

    if tool in TAKE_MESSAGES:  # The session must have kept what reached the tool outside a prompt.
        rig.model.plan(Say("Varnished."))
        assert rig.ended(rig.follow_up(issue, "Varnish it.")).session_id == task.session_id
        assert rig.model.requests[-1].body.count(ADVICE) == 1
        assert {name: (home / name).read_text() for name in settings} == settings


@pytest.mark.parametrize("tool", TAKE_MESSAGES)
def test_a_message_sent_during_the_last_reply_is_answered_too(tool, make_rig, workspace):
    rig, sent = make_rig(tool), threading.Event()
    rig.runtime()
    rig.create_agent()
    rig.model.plan(lambda _: sent.wait(PATIENCE) and Say("Painted red."), Say("Painted green."))
    _, task = rig.assign("Paint the shed")
    eventually(lambda: rig.model.requests, timeout=PATIENCE)

    assert workspace.client.live.steer(task.id, ADVICE, wait=PATIENCE).state != messages.WAITING
    sent.set()
    task = rig.ended(task)

    assert (task.output, [each.state for each in task.messages]) == ("Painted green.", [messages.READ])
    assert [request.body.count(ADVICE) for request in rig.model.requests] == [0, 1]
    # Codex breaks off the request that is under way, and reports no tokens for it.
    assert replies(task.usage) == 1 + rig.model.requests[-1].heard("assistant", "Painted red.")


def test_codex_exec_is_stopped_for_a_message_and_the_app_server_goes_on_from_it(make_rig, workspace):
    rig = make_rig("codex")
    home = rig.runtime().home
    rig.setup.extra_args = ("--color", "never")  # The app server lacks this option.
    rig.create_agent()
    issue, task = start_long_command(rig, home, Say("Painted green."), Say("Varnished."))

    workspace.client.live.steer(task.id, ADVICE, wait=0)
    task = rig.ended(task)
    assert (task.output, len(task.attempts)) == ("Painted green.", 1)

    Terminal(workspace)("agent update codex", "--extra-args=--config hide_agent_reasoning=true")
    assert rig.ended(rig.follow_up(issue, "Varnish it.")).session_id == task.session_id
    assert [request.body.count(ADVICE) for request in rig.model.requests] == [0, 1, 1]
    assert ["taskyard/" in request.headers for request in rig.model.requests] == [False, False, True]


@pytest.mark.parametrize("checkpoint", ["before the message", "with the message queued", "after it was read"])
def test_a_message_arrives_once_across_a_lost_machine(checkpoint, make_rig, make_cluster):
    workspace = make_cluster(offline_after="6s", checkpoint_interval="1h").workspace()
    rig, live = make_rig("claude", workspace), workspace.client.live
    lost = rig.runtime("a")
    rig.create_agent()
    _, task = start_long_command(rig, lost.home, Hang())

    def save(moment, said):
        if moment == checkpoint:
            eventually(lambda: said.encode() in _session_now(workspace.client, task))

    save("before the message", "Paint the shed")
    live.steer(task.id, ADVICE, wait=PATIENCE)
    save("with the message queued", ADVICE)
    (lost.home / "end").touch()
    rig.until(task, lambda task: task.messages[0].state == messages.READ and rig.model.hanging.is_set())
    save("after it was read", "queued_command")

    lost.lose_power()
    lost.wait_for_descendants()
    shutil.rmtree(lost.home)
    rig.model.plan(Say("Painted green."))
    rig.runtime("elsewhere")
    task = rig.ended(task)

    assert (task.output, task.attempts[-1].resumed) == ("Painted green.", True)
    assert rig.model.requests[-1].body.count(ADVICE) == 1


def _session_now(client, task):
    """Have a checkpoint taken, and return the bytes of its session's files."""
    client.download(client.live.checkpoint(task.id)[0].work.checkpoint_id, "session", part := io.BytesIO())
    with zipfile.ZipFile(part) as archive:
        return b"".join(map(archive.read, archive.namelist()))
