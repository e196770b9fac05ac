"""Failing closed, and the sandbox as `up`, `doctor`, `apply` and `export` show it."""

import os
import shutil

import pytest

from taskyard.v1 import task_pb2
from tests.sandbox.servers import PUBLIC
from tests.support.lab import TASKYARD
from tests.support.ports import reserve_port
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

# Runs a command in a user namespace of its own, in which no further one can be made.
WITHOUT_USER_NAMESPACES = (
    *("unshare", "--user", "--map-root-user", "sh", "-c"),
    *('echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
)


def words(printed):
    return " ".join(printed.split())


def test_a_task_waits_until_a_runtime_can_confine_it(rig):
    workspace = rig.workspace
    (workspace.programs / "bwrap").unlink()
    refusing = rig.runtime("--require-sandbox", name="strict", wait=False)
    rig.runtime()
    rig.agent()
    rig.agent(name="plain", sandbox={"enabled": False})

    task = workspace.submit()

    assert rig.run("plain").status == task_pb2.TASK_STATUS_COMPLETED
    waiting = workspace.task(task.id)
    assert waiting.status == task_pb2.TASK_STATUS_QUEUED
    assert "confine a task in a sandbox. On a: Install bubblewrap" in waiting.wait_message
    assert "agent coder" in words(Terminal(workspace)("doctor", code=1).out)
    assert refusing.wait() == 1
    assert "Install bubblewrap" in refusing.log

    rig.add_programs("bwrap")
    assert rig.found(task) == {}


def test_a_program_that_confines_nothing_is_no_proof(rig):
    (rig.workspace.programs / "bwrap").unlink()
    rig.put(
        rig.workspace.programs / "bwrap",
        '#!/bin/sh\nuntil [ "$1" = -- ]; do shift; done; shift; exec "$@"',
        0o755,
    )
    rig.runtime()
    rig.agent()

    task = rig.workspace.submit()

    eventually(lambda: "it hid nothing" in rig.workspace.task(task.id).wait_message)


def test_doctor_explains_a_system_that_forbids_user_namespaces(lab):
    doctor = lab.spawn(
        "doctor", [*WITHOUT_USER_NAMESPACES, TASKYARD, "doctor"], env={"PATH": "/usr/bin:/bin"}
    )
    doctor.wait()

    assert "This system forbids user namespaces; allow them with `sudo sysctl" in words(doctor.output)


@pytest.mark.parametrize("can_confine", [True, False])
def test_up_makes_sandboxed_agents_where_that_works_and_doctor_names_the_others(lab, can_confine):
    (lab.programs / "pi").write_text("#!/bin/sh\necho 1.0")
    (lab.programs / "pi").chmod(0o755)
    if can_confine:
        (lab.programs / "bwrap").symlink_to(shutil.which("bwrap"))
    argv = [TASKYARD, "up", "--port", reserve_port(), "--http-port", reserve_port()]
    up = lab.spawn("up", argv, ready="ready")
    terminal = Terminal(lab)
    terminal("agent create mine --provider command --command true")

    agents = {agent["name"]: agent.get("sandbox", {}).get("enabled") for agent in terminal.json("agent list")}
    said = words(terminal("doctor").out)

    assert agents == {"pi": can_confine or None, "mine": None}
    assert f"Not sandboxed: {'mine' if can_confine else 'pi, mine'}. Their tools can read" in said
    assert ("Install bubblewrap" in up.log) == ("Install bubblewrap" in said) == (not can_confine)
    up.terminate()


@pytest.mark.parametrize("address", ["0.0.0.0", PUBLIC])
def test_a_sandboxed_tool_can_ask_when_up_listens_with_tls(lab, address):
    (lab.programs / "bwrap").symlink_to(shutil.which("bwrap"))
    argv = [TASKYARD, "up", "--listen", address, "--port", reserve_port(), "--http-port", reserve_port()]
    up, terminal = lab.spawn("up", argv, ready="ready"), Terminal(lab)
    terminal("agent create coder --provider command --sandbox --command", "taskyard ask Which?")

    terminal("issue create Work --assign coder")

    eventually(lambda: "coder asks: Which?" in terminal("inbox list --json").out)
    up.terminate()


def test_flags_and_documents_hold_the_same_settings(workspace):
    terminal = Terminal(workspace)
    terminal(
        "agent create coder --provider pi --sandbox --allow-host Example.com --read ~/data --memory 2GiB"
    )
    terminal("agent update coder --write /srv/out --max-processes 100")

    exported = terminal("export").out
    terminal("agent delete coder")
    terminal("apply -f -", input=exported)

    assert terminal.json("agent get coder")["sandbox"] == {
        "enabled": True,
        "read": ["~/data"],
        "write": ["/srv/out"],
        "allow_hosts": ["example.com"],
        "memory": "2GiB",
        "max_processes": 100,
    }
    assert (
        "'https://a.com' is not a host"
        in terminal("agent update coder --allow-host https://a.com", code=2).err
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run tools as another user")
@pytest.mark.parametrize("run_as", ["nobody", None])
def test_a_runtime_that_is_root_confines_too(rig, run_as):
    rig.user.give(rig.home)
    key = rig.put(rig.home / "key")
    rig.workspace.runtime(run_as=run_as)
    attempts = f"cat {key} || cat /etc/shadow || /bin/mount -o remount,rw,bind /usr || id -u"
    rig.agent(command=["sh", "-c", f"({attempts}) 2>/dev/null; touch ~/file made"])

    task = rig.run(repositories=[{"url": str(rig.workspace.repository())}])

    assert task.output == ("65534" if run_as else "0"), task.failure_message
    assert task.work.repositories[0].total_changes.files_changed == 1
