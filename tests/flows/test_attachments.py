"""An attachment's way from the command line to an agent, on one runtime and then on another."""

import hashlib
import random
from pathlib import Path

from tests.support.terminal import Terminal


def test_an_agent_reads_its_attachments_wherever_it_runs_and_none_is_committed(workspace):
    first, terminal, app = workspace.runtime("a"), Terminal(workspace), workspace.repository()
    script = workspace.agent(
        source="""
        import hashlib
        session()
        paths = [Path(line[2:]) for line in prompt.splitlines() if line.startswith("- /")]
        note("read", {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths})
        write("shed.txt", "green")
        gate()
        """
    )
    files = {
        "the shed.png": random.Random(1).randbytes(5 * 2**20),
        "$(colours).txt": b"green",
        "door": b"red",
    }
    for name, data in files.items():
        (workspace.folder / name).write_bytes(data)
    names = ("the_shed.png", "colours_.txt", "door")
    digests = {
        name: hashlib.sha256(data).hexdigest() for name, data in zip(names, files.values(), strict=True)
    }

    attach = ["--attach", "the shed.png", "--attach", "$(colours).txt"]
    terminal("run Paint --timeout 1ms --repo", app, *attach, code=124)
    began = script.wait_at()
    assert began.notes["read"] == {name: digests[name] for name in names[:2]}

    terminal("issue comment 1 'And the door.' --now --attach door --json")
    assert script.wait_at(count=2).notes["read"]["door"] == digests["door"]

    workspace.client.live.pause(began.task_id)
    assert not Path(began.env["TASKYARD_ATTACHMENTS"]).exists()
    first.kill()
    second = workspace.runtime("b")
    terminal("runtime pause a")
    terminal("task resume", began.task_id)
    moved = script.wait_at(count=3)
    assert moved.resumed
    assert moved.notes["read"] == digests
    assert Path(moved.env["TASKYARD_ATTACHMENTS"]).is_relative_to(second.data_dir)
    script.open()
    [share] = workspace.finished(began.task_id).work.repositories
    assert [file.path for file in share.total_changes.files] == ["shed.txt"]
